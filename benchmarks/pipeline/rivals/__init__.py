"""Programs that read the same records as bluffwatch. Each prints its counts when it is stopped."""
