"""The `evaluate` stage: one module for each task."""
