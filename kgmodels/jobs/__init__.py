"""The jobs that `python -m kgmodels` runs."""
