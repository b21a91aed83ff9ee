"""What a recording tells without labels: its flaws, and its machine's faults."""
