SELECT [id, name] || list_filter(aliases, lambda alias: alias <> name) AS cells
FROM entities
WHERE id IN (SELECT unnest([head, tail]) FROM source_triples)
ORDER BY id
