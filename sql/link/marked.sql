-- The spans that the source marks, each with its document's split. A null entity is a link to no entity.
SELECT spans.*, document_splits.split
FROM (
    SELECT document, start, stop, entity, 'hyperlink' AS source FROM links
    UNION ALL
    SELECT document, start, stop, entity, 'given' FROM given_mentions
) AS spans
JOIN document_splits ON document_splits.id = spans.document
