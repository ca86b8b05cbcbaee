-- What `kgloom inspect` shows.

-- name: first_triples
-- reads: given_triples
-- makes: rows for Python
SELECT head, relation, tail
FROM given_triples
WHERE is_true
GROUP BY head, relation, tail, split
ORDER BY min(row)
LIMIT $limit;

-- name: summary
-- reads: entities, negatives, relations, triples
-- makes: rows for Python
SELECT
    count(*) AS entities,
    (SELECT count(*) FROM relations) AS relations,
    (SELECT count(*) FROM triples) AS triples,
    (SELECT count(*) FROM negatives) AS negatives,
    count(*) FILTER (name <> id) AS named,
    count(*) FILTER (description <> '') AS described,
    count(*) FILTER (len(aliases) > 0) AS aliased,
    count(*) FILTER (len(types) > 0) AS typed
FROM entities;
