"""The base classes of models and of their settings."""
