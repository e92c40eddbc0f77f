"""Checks of a deployment, each with its remedy."""
