"""What a recording tells without labels: its flaws, and a bearing's fault frequencies."""
