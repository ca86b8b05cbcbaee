SELECT head, relation, tail
FROM given_triples
WHERE is_true
GROUP BY head, relation, tail, split
ORDER BY min(row)
LIMIT $limit
