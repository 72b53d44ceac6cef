"""One reader for each format. It returns the series of a file, or None if the file is something else."""
