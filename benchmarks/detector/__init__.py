"""How soon the detector catches a bluffer, and how rarely it accuses an honest peer."""
