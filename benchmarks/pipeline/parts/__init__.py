"""Each part takes the run, and returns the rows of its table."""
