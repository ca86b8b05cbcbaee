"""What an encoder knows and can learn: cloze questions, and fine-tuning on labelled tasks."""
