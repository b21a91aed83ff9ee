"""Carrying a model over to other rigs, by the lines that a bearing's geometry predicts."""
