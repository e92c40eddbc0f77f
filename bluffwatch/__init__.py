"""What an agent imports: the client and the subscriber."""
