"""The `examples` stage: the training examples of each kind of model."""
