"""Training of the shipped models. Only this package needs torch."""
