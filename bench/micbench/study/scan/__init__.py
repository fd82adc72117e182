"""The scan: a level for every cell of a grid of carrier, drive, distance, angle and condition."""
