"""The verdicts that a recording can get in place of one of the model's labels."""

MIXED = "mixed"  # its parts get different labels
UNFAMILIAR = "unfamiliar"  # it is unlike the training recordings
ABNORMAL = "abnormal"  # the same, for a model that knows only one label
