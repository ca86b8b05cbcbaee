-- Each entity's row in the model's table (-1 if it has none), and where its triples lie in neighbours.sql.
WITH degrees AS (SELECT head AS id, count(*) AS degree FROM triples WHERE split = 'train' GROUP BY head),
ranges AS (SELECT *, (sum(degree) OVER (ORDER BY id) - degree)::BIGINT AS first FROM degrees)
SELECT
    id, entities.name,
    coalesce(entity_vocabulary.number, -1) AS number,
    coalesce(first, 0) AS first,
    coalesce(degree, 0) AS degree
FROM entities LEFT JOIN entity_vocabulary USING (id) LEFT JOIN ranges USING (id)
