"""The verdicts that are no label."""

MIXED = "mixed"
UNFAMILIAR = "unfamiliar"
ABNORMAL = "abnormal"
