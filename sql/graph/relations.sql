WITH described AS (
    SELECT DISTINCT ON (id) id, name, description FROM given_relations ORDER BY id, row
),
known AS (SELECT id FROM described UNION SELECT relation FROM triples)
SELECT
    id,
    coalesce(name, nullif(trim(replace(id, '_', ' ')), ''), id) AS name,
    coalesce(description, '') AS description
FROM known LEFT JOIN described USING (id)
ORDER BY id
