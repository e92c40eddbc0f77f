"""The wire contract: typed events, outputs, reports and policy."""
