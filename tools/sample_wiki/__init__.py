"""Generates the demo's sample wiki from the model-written fact tables in facts/."""
