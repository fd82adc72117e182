"""MyBabble, and other babble that masks speech."""
