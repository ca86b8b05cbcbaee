"""What runs and in what order: recipes, the Prefect flow and the command line. Not a public API."""
