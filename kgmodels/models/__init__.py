"""One model to a file."""
