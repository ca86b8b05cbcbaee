SELECT split, count(*) AS count
FROM triples
GROUP BY split
ORDER BY list_position(['train', 'valid', 'test', 'context'], split)
