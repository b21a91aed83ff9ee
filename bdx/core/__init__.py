"""What every part shares: recordings, units, errors, settings, files and threads."""
