"""Table III: each phone's carrier range, best carrier and maximum distance."""
