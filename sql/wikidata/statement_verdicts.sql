SELECT
    head, relation, tail,
    CASE
        WHEN list_contains($without_properties::VARCHAR[], relation)
            OR NOT list_contains($properties::VARCHAR[], relation) THEN 'statement of a property that is left out'
        WHEN h.objection IS NOT NULL THEN 'statement about an item that is left out'
        WHEN t.id IS NULL OR t.objection IS NOT NULL THEN 'statement whose tail is not a kept item'
    END AS objection
FROM wikidata_statements
JOIN item_verdicts AS h ON h.id = head
LEFT JOIN item_verdicts AS t ON t.id = tail
