SELECT count(head) AS count
FROM relations LEFT JOIN triples ON relation = id AND split = 'train'
GROUP BY number
ORDER BY number
