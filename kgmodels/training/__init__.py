"""The trainer, its batches and its checkpoints."""
