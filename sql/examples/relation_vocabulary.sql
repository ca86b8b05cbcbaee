SELECT id, name, number
FROM relations
WHERE id IN (SELECT relation FROM triples WHERE split = 'train')
ORDER BY number
