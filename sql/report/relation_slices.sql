SELECT id, name, queries, coalesce(mrr, accuracy) AS value, baseline
FROM slices JOIN relations ON id = slice
WHERE kind = 'relation'
ORDER BY queries DESC, id
LIMIT $limit
