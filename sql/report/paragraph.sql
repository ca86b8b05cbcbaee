-- The start of a document that has many mentions there, of as many kinds as possible.
WITH early AS (FROM mentions WHERE stop <= $characters),
chosen AS (
    SELECT document FROM early GROUP BY document
    ORDER BY count(DISTINCT source) DESC, least(count(*), 10) DESC, document
    LIMIT 1
)
SELECT left(documents.text, $characters) AS text, start, stop, source, coalesce(entities.name, entity) AS name
FROM early
JOIN chosen USING (document)
JOIN documents ON documents.id = document
LEFT JOIN entities ON entities.id = entity
ORDER BY start
