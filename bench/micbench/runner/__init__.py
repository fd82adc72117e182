"""Opening a bench, and running, resuming and analysing an experiment on it."""
