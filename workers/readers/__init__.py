"""Files and foreign documents, read into events."""
