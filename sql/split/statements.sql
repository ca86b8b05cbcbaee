SELECT *, true AS is_true FROM source_triples UNION ALL SELECT *, false FROM source_negatives
