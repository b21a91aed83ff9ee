"""What every part shares: recordings, units, errors, results, settings, files and threads."""
