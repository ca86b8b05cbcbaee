SELECT DISTINCT head, relation, tail, split
FROM placed
WHERE is_true = $is_true AND split IS NOT NULL
ORDER BY head, relation, tail, split
