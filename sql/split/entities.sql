-- An entity without given types takes them from training triples: first from the type relation, else from
-- the relations that it is the value of.
WITH stated AS (
    SELECT head AS id, list_sort(list(tail)) AS stated_types
    FROM triples WHERE split = 'train' AND relation = $type_relation GROUP BY head
),
implied AS (
    SELECT tail AS id, list_sort(list(DISTINCT 'value of ' || relation)) AS implied_types
    FROM triples WHERE split = 'train' AND $implied_types GROUP BY tail
)
SELECT
    id, name, description, aliases,
    CASE WHEN len(types) > 0 THEN types ELSE coalesce(stated_types, implied_types, []) END AS types,
    (row_number() OVER (ORDER BY id) - 1)::INTEGER AS number
FROM source_entities LEFT JOIN stated USING (id) LEFT JOIN implied USING (id)
ORDER BY id
