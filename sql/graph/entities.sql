WITH described AS (
    SELECT DISTINCT ON (id) id, name, description FROM given_entities ORDER BY id, row
),
aliased AS (
    SELECT id, list_sort(list(DISTINCT alias)) AS aliases, arg_min(alias, row) AS first_alias
    FROM given_aliases GROUP BY id
),
typed AS (SELECT id, list_sort(list(DISTINCT type)) AS types FROM given_types GROUP BY id),
known AS (
    SELECT id FROM described UNION SELECT id FROM aliased UNION SELECT id FROM typed
    UNION SELECT id FROM corpus_entities UNION SELECT head FROM triples UNION SELECT tail FROM triples
)
SELECT
    id,
    coalesce(name, title, first_alias, id) AS name,
    coalesce(description, lead, '') AS description,
    coalesce(aliases, []) AS aliases,
    coalesce(types, []) AS types
FROM known
LEFT JOIN described USING (id)
LEFT JOIN corpus_entities USING (id)
LEFT JOIN aliased USING (id)
LEFT JOIN typed USING (id)
ORDER BY id
