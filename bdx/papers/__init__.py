"""One module per paper: its data, its protocol, and its tables and pictures."""
