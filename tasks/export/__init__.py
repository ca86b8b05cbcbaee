"""Models and graphs, written for use elsewhere."""
