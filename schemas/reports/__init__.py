"""What the API and the CLI answer about peers."""
