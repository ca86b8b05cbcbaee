"""Graphs, examples and batches, as arrays."""
