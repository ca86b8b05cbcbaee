"""The DuckDB queries, one per file. Installed as `tasks.sql`."""
