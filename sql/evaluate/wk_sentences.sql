-- For each held-out triple, one sentence that mentions both of its entities, if there is one.
WITH asked AS (
    SELECT head, relation, tail
    FROM triples
    JOIN graph_entities AS heads ON heads.id = head
    JOIN graph_entities AS tails ON tails.id = tail
    WHERE split = $split AND (heads.number < 0 OR tails.number < 0) = $inductive
),
placed AS (
    SELECT
        mentions.document, sentences.start, sentences.stop, entity,
        bool_and(source = 'alias') AS guessed,
        any_value(document_splits.split) = 'train' AS trained_on
    FROM mentions
    ASOF JOIN sentences ON sentences.document = mentions.document AND mentions.start >= sentences.start
    JOIN document_splits ON id = mentions.document
    -- Tuning on validation triples must not read test documents.
    WHERE (document_splits.split <> 'test' OR $split = 'test')
        AND entity IN (SELECT head FROM asked UNION SELECT tail FROM asked)
    GROUP BY mentions.document, sentences.start, sentences.stop, entity
),
found AS (
    SELECT DISTINCT ON (head, relation, tail) head, relation, tail, h.document, h.start, h.stop, h.trained_on
    FROM asked
    JOIN placed AS h ON h.entity = head
    JOIN placed AS t ON t.entity = tail AND t.document = h.document AND t.start = h.start
    ORDER BY
        head, relation, tail, h.guessed OR t.guessed, h.trained_on,
        draw($seed, ['sentence', h.document, h.start::VARCHAR]), h.document, h.start
)
FROM asked LEFT JOIN found USING (head, relation, tail)
