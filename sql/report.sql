-- The samples and tables of the report.

-- name: paragraph
-- reads: documents, entities, mentions
-- makes: rows for Python
-- The start of a document that has many mentions there, of as many kinds as possible.
WITH early AS (FROM mentions WHERE stop <= $characters),
chosen AS (
    SELECT document FROM early GROUP BY document
    ORDER BY count(DISTINCT source) DESC, least(count(*), 10) DESC, document
    LIMIT 1
)
SELECT left(documents.text, $characters) AS text, start, stop, source, coalesce(entities.name, entity) AS name
FROM early
JOIN chosen USING (document)
JOIN documents ON documents.id = document
LEFT JOIN entities ON entities.id = entity
ORDER BY start;

-- name: wk_graph
-- reads: entities, relations, wk_graphs
-- makes: rows for Python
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
ORDER BY ALL;

-- name: replacement
-- reads: replacements
-- makes: rows for Python
SELECT text, mentions FROM replacements
WHERE replica = 0 AND list_bool_or([mention.replaced FOR mention IN mentions])
ORDER BY abs(length(text) - 250), document, passage
LIMIT 1;

-- name: relation_ranks
-- reads: ranks, relations
-- makes: rows for Python
-- Rounded, since a sum's last digits vary with the number of threads.
SELECT id, name, count(*) AS queries, round(avg(1 / rank), 9) AS value, NULL AS baseline
FROM ranks JOIN relations ON id = relation
GROUP BY id, name
ORDER BY queries DESC, id
LIMIT $limit;

-- name: relation_slices
-- reads: relations, slices
-- makes: rows for Python
SELECT id, name, queries, coalesce(mrr, accuracy) AS value, baseline
FROM slices JOIN relations ON id = slice
WHERE kind = 'relation'
ORDER BY queries DESC, id
LIMIT $limit;
