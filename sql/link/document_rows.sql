-- How many rows documents.sql gives.
SELECT count(*) AS total
FROM (SELECT split FROM marked UNION ALL SELECT split FROM document_splits)
WHERE list_contains($splits, split)
