"""Probes of an encoder: zero-shot cloze prompts, and fine-tuning on labelled tasks."""
