"""Checking a bench before it is used."""
