"""Verdicts for programs that act on them."""
