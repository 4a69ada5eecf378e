"""What the launcher works out from a sample: each file's format, columns and splits."""
