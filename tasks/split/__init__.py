"""The `split` stage: training, validation and test data."""
