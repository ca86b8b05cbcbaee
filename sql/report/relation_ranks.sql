-- Rounded, since a sum's last digits vary with the number of threads.
SELECT id, name, count(*) AS queries, round(avg(1 / rank), 9) AS value, NULL AS baseline
FROM ranks JOIN relations ON id = relation
GROUP BY id, name
ORDER BY queries DESC, id
LIMIT $limit
