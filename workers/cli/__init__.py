"""The `bluffwatch` command line."""
