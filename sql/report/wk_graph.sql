-- A short passage with a handful of triples, one row for each.
WITH chosen AS (
    SELECT text, anchors, triples AS attached FROM wk_graphs
    WHERE len(triples) > 0 AND replica = 0
    ORDER BY abs(len(triples) - 5), abs(length(text) - 120), document, passage
    LIMIT 1
),
edges AS (SELECT text, anchors, unnest(attached[:12]) AS edge FROM chosen)
SELECT text, h.name AS head, r.name AS relation, t.name AS tail, list_contains(anchors, edge.tail) AS is_anchor
FROM edges
JOIN entities AS h ON h.id = edge.head
JOIN relations AS r ON r.id = edge.relation
JOIN entities AS t ON t.id = edge.tail
ORDER BY ALL
