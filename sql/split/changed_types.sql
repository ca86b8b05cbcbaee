-- The entities whose types are not simply the given ones. Lists cannot spill to disk, so only theirs are made.
-- Wikidata's types are its triples too, and those of other splits are withheld.
WITH withheld AS (
    SELECT head AS id, list(tail) AS withheld_types
    FROM placed WHERE split IS DISTINCT FROM 'train' AND relation = 'P31' AND $types_are_triples GROUP BY head
),
given AS (
    SELECT id, list_filter(types, lambda type: NOT coalesce(list_contains(withheld_types, type), false)) AS types
    FROM source_entities LEFT JOIN withheld USING (id)
    WHERE $only_implied OR len(source_entities.types) = 0 OR withheld_types IS NOT NULL
),
-- An entity without given types takes them from training triples: first from the type relation, else from
-- the relations that it is the value of.
stated AS (
    SELECT head AS id, list_sort(list(tail)) AS stated_types
    FROM triples SEMI JOIN given ON id = head WHERE split = 'train' AND relation = $type_relation GROUP BY head
),
implied AS (
    SELECT tail AS id, list_sort(list(DISTINCT 'value of ' || relation)) AS implied_types
    FROM triples SEMI JOIN given ON id = tail WHERE split = 'train' AND $implied_types GROUP BY tail
)
SELECT
    id,
    CASE
        WHEN $only_implied THEN coalesce(implied_types, [])
        WHEN len(types) > 0 THEN types
        ELSE coalesce(stated_types, implied_types, [])
    END AS changed
FROM given LEFT JOIN stated USING (id) LEFT JOIN implied USING (id)
