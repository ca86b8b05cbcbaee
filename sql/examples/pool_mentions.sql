-- Each mentioned entity of the type alike, under a sample of the wordings that the documents have for it.
WITH worded AS (
    SELECT type, entity, list(text ORDER BY document, start) AS names
    FROM (
        FROM typed_mentions
        QUALIFY row_number() OVER (PARTITION BY type, entity ORDER BY draw(0, [document, start::VARCHAR])) <= 50
    )
    GROUP BY type, entity
)
SELECT *, row_number() OVER (ORDER BY type, entity) - 1 AS row
FROM worded
WHERE type IN (SELECT type FROM worded GROUP BY type HAVING count(*) > 1)
