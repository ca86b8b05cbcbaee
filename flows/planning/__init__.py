"""From a recipe to its steps."""
