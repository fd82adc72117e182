"""Instruments and phones that speak their real wire protocols on loopback."""
