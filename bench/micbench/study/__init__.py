"""Work that spans many settings or many runs."""
