"""The `link` stage: entity linking and sentence splitting."""
