"""From recordings to a network's input: aligning, splits, windows and front ends."""
