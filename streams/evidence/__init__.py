"""The evidence gate, its journal, and the habit of projection."""
