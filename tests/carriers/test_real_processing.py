"""`stimulus` and `import` through real noise suppressors and codecs, and through echoes."""
