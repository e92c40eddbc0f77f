"""Joining claims to their resolutions, and choosing which of them the detector may test."""
