"""Keeping the output off unless it is asked for, and within the exposure limits."""
