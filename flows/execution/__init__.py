"""Running a plan's steps, with or without Prefect."""
