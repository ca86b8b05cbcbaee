-- Matched substitutes: the documents' own mentions, each as often as it occurs.
SELECT type, entity, [text] AS names, row_number() OVER (ORDER BY type, document, start) - 1 AS row
FROM typed_mentions
WHERE type IN (SELECT type FROM typed_mentions GROUP BY type HAVING min(entity) <> max(entity))
