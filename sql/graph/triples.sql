SELECT head, relation, tail, split, count(*) AS copies
FROM stated
WHERE is_true = $is_true
GROUP BY head, relation, tail, split
ORDER BY head, relation, tail, split
