-- A publisher's texts may cover other graphs too, so only a user's own files add entities.
WITH described AS (
    SELECT id, arg_min(name, row) AS name, arg_min(description, row) AS description FROM given_entities GROUP BY id
),
aliased AS (
    SELECT id, list_sort(list(DISTINCT alias)) AS aliases, arg_min(alias, row) AS first_alias
    FROM given_aliases GROUP BY id
),
typed AS (SELECT id, list_sort(list(DISTINCT type)) AS types FROM given_types GROUP BY id),
known AS (
    SELECT id FROM given_entities WHERE role = 'entities'
    UNION SELECT id FROM given_aliases WHERE role = 'aliases'
    UNION SELECT id FROM given_types WHERE role = 'types'
    UNION SELECT id FROM corpus_entities
    UNION SELECT head FROM stated
    UNION SELECT tail FROM stated
)
SELECT
    id,
    coalesce(name, title, first_alias, id) AS name,
    coalesce(CASE WHEN $prefers_lead THEN lead END, description, lead, '') AS description,
    coalesce(aliases, []) AS aliases,
    coalesce(types, []) AS types
FROM known
LEFT JOIN described USING (id)
LEFT JOIN corpus_entities USING (id)
LEFT JOIN aliased USING (id)
LEFT JOIN typed USING (id)
ORDER BY id
