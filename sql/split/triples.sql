SELECT DISTINCT head, relation, tail, split
FROM placed
WHERE is_true = $is_true AND split <> 'held out'
ORDER BY head, relation, tail, split
