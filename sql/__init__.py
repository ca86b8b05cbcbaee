"""The DuckDB queries, one file for each step. Installed as `tasks.sql`."""
