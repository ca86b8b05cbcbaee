"""What every step uses: the cache, the workspace, DuckDB, shards and child jobs."""
