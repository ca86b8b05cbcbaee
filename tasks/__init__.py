"""The stages, the workspace and tracking. Not a public API."""
