-- In a seeded random order, so that a shard holds unrelated documents.
WITH cut AS (
    SELECT document, list_sort(list(start)) AS starts FROM sentences SEMI JOIN chosen USING (document) GROUP BY document
),
linked AS (SELECT document, list_sort(list(mention)) AS mentions FROM marked GROUP BY document),
held AS (SELECT document, list_sort(list([start, stop])) AS spans FROM held_sentences GROUP BY document)
SELECT id, text, coalesce(starts, []) AS sentence_starts, coalesce(mentions, []) AS mentions, spans AS held_out
FROM documents
JOIN chosen ON chosen.document = id
LEFT JOIN cut USING (document)
LEFT JOIN linked USING (document)
LEFT JOIN held USING (document)
ORDER BY draw($seed, ['order', id]), id
