"""The models that the papers compare themselves with, each tuned on validation data."""
