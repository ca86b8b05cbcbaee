SELECT [id, description] AS cells
FROM entities
WHERE description <> '' AND id IN (SELECT unnest([head, tail]) FROM source_triples)
ORDER BY id
