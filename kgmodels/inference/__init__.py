"""Inference with a trained model, by id or name."""
