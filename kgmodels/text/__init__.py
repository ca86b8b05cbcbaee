"""Tokenisers, transformer encoders and word vectors."""
