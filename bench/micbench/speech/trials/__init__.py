"""Testing a defence, on the bench or on an ideal channel."""
