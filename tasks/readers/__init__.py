"""Readers of compressed and delimited files."""
