"""Listening tests: people write down what they hear."""
