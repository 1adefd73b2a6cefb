"""Log files of every format, read into exchanges."""
