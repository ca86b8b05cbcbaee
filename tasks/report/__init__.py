"""The `report` stage: one HTML page for a run."""
