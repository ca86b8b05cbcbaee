-- The documents from which the examples of corpus models are cut.

-- name: choose_documents
-- reads: document_splits
-- makes: chosen
SELECT id AS document FROM document_splits WHERE split = $split ORDER BY draw($seed, ['order', id]), id LIMIT $limit;

-- name: plain_mentions
-- reads: chosen, mentions
-- makes: plain_mentions
SELECT document, {'start': start, 'stop': stop, 'entity': entity} AS mention
FROM mentions SEMI JOIN chosen USING (document);

-- name: count_chosen
-- reads: chosen
-- makes: rows for Python
SELECT count(*) AS count FROM chosen;

-- name: documents
-- reads: chosen, documents, $held, $mentions, sentences
-- makes: rows for Python
-- In a seeded random order, so that a shard holds unrelated documents.
WITH cut AS (
    SELECT document, list_sort(list(start)) AS starts FROM sentences SEMI JOIN chosen USING (document) GROUP BY document
),
linked AS (SELECT document, list_sort(list(mention)) AS mentions FROM query_table($mentions) GROUP BY document),
held AS (SELECT document, list_sort(list([start, stop])) AS spans FROM query_table($held) GROUP BY document)
SELECT id, text, coalesce(starts, []) AS sentence_starts, coalesce(mentions, []) AS mentions, spans AS held_out
FROM documents
JOIN chosen ON chosen.document = id
LEFT JOIN cut USING (document)
LEFT JOIN linked USING (document)
LEFT JOIN held USING (document)
ORDER BY draw($seed, ['order', id]), id;
