"""The search as a job: its presets, its workdir and its results."""
