-- A run's graph in Wikidata5M's layout.

-- name: entities
-- reads: entities, source_triples
-- makes: rows for Python
SELECT [id, name] || list_filter(aliases, lambda alias: alias <> name) AS cells
FROM entities
WHERE id IN (SELECT unnest([head, tail]) FROM source_triples)
ORDER BY id;

-- name: relations
-- reads: relations, source_triples
-- makes: rows for Python
SELECT [id, name] AS cells FROM relations WHERE id IN (SELECT relation FROM source_triples) ORDER BY id;

-- name: texts
-- reads: entities, source_triples
-- makes: rows for Python
SELECT [id, description] AS cells
FROM entities
WHERE description <> '' AND id IN (SELECT unnest([head, tail]) FROM source_triples)
ORDER BY id;

-- name: all_triples
-- reads: source_triples
-- makes: rows for Python
SELECT [head, relation, tail] AS cells FROM (SELECT DISTINCT head, relation, tail FROM source_triples) ORDER BY head, relation, tail;

-- name: triples
-- reads: triples
-- makes: rows for Python
SELECT [head, relation, tail] AS cells FROM triples WHERE split = $split ORDER BY head, relation, tail;
