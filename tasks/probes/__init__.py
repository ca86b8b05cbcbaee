"""Probes of what a text encoder knows: cloze tasks and fine-tuned tasks."""
