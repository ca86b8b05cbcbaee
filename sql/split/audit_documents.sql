WITH texts AS (SELECT id, split, md5(text) AS text FROM documents JOIN document_splits USING (id)),
held AS (
    SELECT id, split, text IN (SELECT text FROM texts WHERE split = 'train') AS repeated
    FROM texts WHERE split <> 'train'
)
SELECT split, 'documents' AS finding, count(*) AS count, min(id) AS example FROM held GROUP BY split
UNION ALL
SELECT split, 'document whose text is also in train', count(*) FILTER (repeated), min(id) FILTER (repeated)
FROM held GROUP BY split
ORDER BY split, finding
