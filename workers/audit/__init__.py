"""Working from the ledger itself: `audit` and `export`."""
