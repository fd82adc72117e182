"""NEC: an ultrasonic shadow that hides one speaker."""
