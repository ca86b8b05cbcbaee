"""Past runs: their records, results, lineage, tables and models."""
