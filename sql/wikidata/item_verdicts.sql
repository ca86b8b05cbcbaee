-- Each item once, with the reason why the filters leave it out, if there is one.
SELECT
    id,
    CASE
        WHEN $in_corpus AND id NOT IN (SELECT id FROM corpus_entities WHERE lead IS NOT NULL)
            THEN 'item whose page is no article of the corpus'
        WHEN bool_or(list_has_any(types, $without_types::VARCHAR[])) THEN 'item of a type in graph.without_types'
        WHEN $types::VARCHAR[] IS NOT NULL AND NOT bool_or(list_has_any(types, $types::VARCHAR[]))
            THEN 'item of no type in graph.types'
    END AS objection
FROM wikidata_items
GROUP BY id
