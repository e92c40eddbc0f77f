"""The embedded runtime: the ledger, the state and the outputs in one SQLite file."""
