-- An entity without given types takes them from training triples: first from the type relation, else from
-- the relations that it is the value of.
WITH stated AS (
    SELECT head AS id, list_sort(list(tail)) AS stated_types
    FROM triples WHERE split = 'train' AND relation = $type_relation GROUP BY head
),
-- Wikidata's types are its triples too, and those of other splits are withheld.
withheld AS (
    SELECT head AS id, list(tail) AS withheld_types
    FROM placed WHERE split IS DISTINCT FROM 'train' AND relation = 'P31' AND $types_are_triples GROUP BY head
),
given AS (
    SELECT * REPLACE (list_filter(types, lambda type: NOT coalesce(list_contains(withheld_types, type), false)) AS types)
    FROM source_entities LEFT JOIN withheld USING (id)
),
implied AS (
    SELECT tail AS id, list_sort(list(DISTINCT 'value of ' || relation)) AS implied_types
    FROM triples WHERE split = 'train' AND $implied_types GROUP BY tail
)
SELECT
    id, name, description, aliases,
    CASE
        WHEN $only_implied THEN coalesce(implied_types, [])
        WHEN len(types) > 0 THEN types
        ELSE coalesce(stated_types, implied_types, [])
    END AS types,
    (row_number() OVER (ORDER BY id) - 1)::INTEGER AS number
FROM given LEFT JOIN stated USING (id) LEFT JOIN implied USING (id)
ORDER BY id
