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

-- name: stating_mentions
-- reads: $held, $mentions, sentences, triples
-- makes: stating_mentions
-- The mentions of the documents that state training facts. A fact's value lists its subject, and the replicas
-- that this sentence serves. The sentences in which the two stand nearest take turns.
WITH placed AS (
    SELECT found.*, sentences.start AS sentence
    FROM (SELECT document, mention.start, mention.stop, mention.entity FROM query_table($mentions)) AS found
    ASOF JOIN sentences ON sentences.document = found.document AND found.start >= sentences.start
    WHERE found.stop <= sentences.stop
),
kept AS (
    SELECT placed.*
    FROM placed ANTI JOIN query_table($held) AS held ON held.document = placed.document AND held.start = sentence
),
-- Joined to the triples first, a common value's mentions would each meet all of its subjects.
together AS MATERIALIZED (
    SELECT
        s.entity AS head, v.entity AS tail, document, v.start,
        min(greatest(s.stop, v.stop) - least(s.start, v.start)) AS width
    FROM kept AS s JOIN kept AS v USING (document, sentence)
    WHERE s.entity <> v.entity
    GROUP BY ALL
),
ranked AS (
    SELECT
        *,
        row_number() OVER (
            PARTITION BY head, tail ORDER BY width, draw($seed, ['window', document, start::VARCHAR]), document, start
        ) - 1 AS turn
    FROM together SEMI JOIN (FROM triples WHERE split = 'train') USING (head, tail)
    QUALIFY turn < $replicas AND (turn = 0 OR width <= $characters)
),
shared AS (SELECT *, range(turn, $replicas, count(*) OVER (PARTITION BY head, tail)) AS replicas FROM ranked),
stated AS (
    SELECT document, start, list_sort(list({'entity': head, 'replicas': replicas})) AS subjects
    FROM shared
    GROUP BY document, start
)
SELECT given.document, struct_insert(mention, subjects := subjects) AS mention
FROM (FROM query_table($mentions) SEMI JOIN stated USING (document)) AS given
LEFT JOIN stated ON stated.document = given.document AND stated.start = mention.start;

-- name: unstated_facts
-- reads: stating_mentions, triples
-- makes: rows for the manifest's drops
WITH stated AS (SELECT unnest(mention.subjects).entity AS head, mention.entity AS tail FROM stating_mentions)
SELECT
    'training triple without a window: no training sentence mentions both of its entities' AS reason,
    count(*) AS count,
    min(head || ' | ' || relation || ' | ' || tail) AS example
FROM (FROM triples WHERE split = 'train') ANTI JOIN stated USING (head, tail);
