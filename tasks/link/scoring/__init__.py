"""Candidate scoring: the features, the prior, and the boosted trees that are fitted to a corpus."""
