"""The bench file, and the files that it names."""
