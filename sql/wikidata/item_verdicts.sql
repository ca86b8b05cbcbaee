-- Each item once, with the reason why the type filters leave it out, if there is one.
SELECT
    id,
    CASE
        WHEN bool_or(list_has_any(types, $without_types::VARCHAR[])) THEN 'item of a type in graph.without_types'
        WHEN $types::VARCHAR[] IS NOT NULL AND NOT bool_or(list_has_any(types, $types::VARCHAR[]))
            THEN 'item of no type in graph.types'
    END AS objection
FROM wikidata_items
GROUP BY id
