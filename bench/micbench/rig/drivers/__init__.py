"""From the bench file to open drivers."""
