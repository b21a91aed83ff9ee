"""A trained model: making it, storing it, and its verdicts."""
