-- A publisher's texts may cover other graphs too, so only a user's own file adds relations.
WITH described AS (
    SELECT id, arg_min(name, row) AS name, arg_min(description, row) AS description FROM given_relations GROUP BY id
),
known AS (SELECT id FROM given_relations WHERE role = 'relations' UNION SELECT relation FROM stated)
SELECT
    id,
    coalesce(name, nullif(trim(replace(id, '_', ' ')), ''), id) AS name,
    coalesce(description, '') AS description
FROM known LEFT JOIN described USING (id)
ORDER BY id
