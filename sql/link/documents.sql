-- A row for each marked span, then one with the document's text and subject. Shards are cut after a row with
-- text, so a document stays with its spans, and no list has to be held in memory.
SELECT document, start, stop, entity, source, split, '' AS text
FROM marked
WHERE list_contains($splits, split)
UNION ALL
SELECT documents.id, NULL, NULL, entities.id, NULL, document_splits.split, text
FROM documents
JOIN document_splits USING (id)
LEFT JOIN entities ON entities.id = CASE WHEN title IS NOT NULL THEN documents.id END
WHERE list_contains($splits, document_splits.split)
ORDER BY document, start NULLS LAST, stop DESC, source, entity
