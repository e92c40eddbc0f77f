"""Real servers for the tests and for `./run services`."""
