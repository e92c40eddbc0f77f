"""The pure core: intake, the fold and the guards. No I/O, clock or randomness."""
