-- For each query, how many of the passage's other entities share a training sentence with its own.
WITH asked AS (SELECT document, passage, pair, replaced, entity, unnest(others) AS other FROM queries),
placed AS (
    SELECT DISTINCT mentions.document, sentences.start, entity
    FROM (FROM mentions SEMI JOIN chosen USING (document)) AS mentions
    ASOF JOIN sentences ON sentences.document = mentions.document AND mentions.start >= sentences.start
    WHERE entity IN (SELECT entity FROM asked UNION SELECT other FROM asked)
),
met AS (
    SELECT a.entity, b.entity AS other FROM placed AS a JOIN placed AS b USING (document, start)
)
SELECT count(other) AS met
FROM queries
LEFT JOIN (FROM asked SEMI JOIN met USING (entity, other)) USING (document, passage, pair, replaced)
GROUP BY document, passage, pair, replaced
ORDER BY document, passage, pair, replaced
