SELECT kept.id AS document, start, stop, entity
FROM raw_mentions JOIN kept USING (number)
ORDER BY number, start
