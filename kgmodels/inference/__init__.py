"""Asking a trained model by id or name."""
