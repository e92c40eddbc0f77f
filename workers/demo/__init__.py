"""A simulated fleet, honest and not, played through the real pipeline."""
