"""Candidate generation: the spans of a text that may be mentions, and the entities that each may mean."""
