"""How much of a talker is left in a recording."""
