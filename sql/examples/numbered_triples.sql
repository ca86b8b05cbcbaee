-- In a seeded random order, since a training shuffles only within a window of rows.
SELECT h.number AS head, r.number AS relation, t.number AS tail
FROM query_table($table) AS given
JOIN entity_numbers AS h ON h.id = given.head
JOIN relation_numbers AS r ON r.id = given.relation
JOIN entity_numbers AS t ON t.id = given.tail
WHERE split = $split
ORDER BY draw($seed, ['order', given.head, given.relation, given.tail]), 1, 2, 3
