-- The leakage audit of a split.

-- name: triples
-- reads: assigned, entities, negatives, reverse_leaks, source_entities, triples
-- makes: audit
WITH shown AS (SELECT *, head || ' | ' || relation || ' | ' || tail AS example FROM triples),
train AS (FROM shown WHERE split = 'train'),
held AS (FROM shown WHERE split IN ('valid', 'test')),
seen AS (SELECT head AS id FROM train UNION SELECT tail FROM train),
typed AS (SELECT id AS head, unnest(types) AS tail FROM source_entities WHERE NOT $types_are_triples),
ends AS (SELECT split, head AS id FROM triples UNION SELECT split, tail FROM triples),
-- Lower case with single spaces round every word, so that a name is found only as whole words.
worded AS (
    SELECT
        id,
        ' ' || trim(regexp_replace(lower(name), '[^\pL\pN]+', ' ', 'g')) || ' ' AS name,
        ' ' || regexp_replace(lower(description), '[^\pL\pN]+', ' ', 'g') || ' ' AS description
    FROM entities
    WHERE id IN (SELECT head FROM held UNION SELECT tail FROM held)
),
found AS (
    SELECT split, 'triples' AS finding, example, 1 AS count FROM shown
    UNION ALL
    SELECT split, 'repeat of a triple in the source', head || ' | ' || relation || ' | ' || tail, sum(copies) - 1
    FROM assigned WHERE is_true GROUP BY head, relation, tail, split HAVING sum(copies) > 1
    UNION ALL
    SELECT split, 'entity without a description', id, 1 FROM ends JOIN entities USING (id) WHERE description = ''
    UNION ALL
    SELECT split, 'negative that is also a fact', head || ' | ' || relation || ' | ' || tail, 1
    FROM negatives SEMI JOIN triples USING (head, relation, tail)
    UNION ALL
    SELECT split, 'triple also in train', example, 1 FROM held SEMI JOIN train USING (head, relation, tail)
    UNION ALL
    SELECT split, 'triple in both valid and test', example, 1
    FROM held QUALIFY count(*) OVER (PARTITION BY head, relation, tail) > 1
    UNION ALL
    SELECT split, 'mirror or inverse in train', head || ' | ' || relation || ' | ' || tail, 1 FROM reverse_leaks
    UNION ALL
    SELECT split, 'reversed pair in train', example, 1
    FROM held SEMI JOIN train ON train.head = held.tail AND train.tail = held.head
    UNION ALL
    SELECT split, 'same pair in train under another relation', example, 1
    FROM held SEMI JOIN train
        ON train.head = held.head AND train.tail = held.tail AND train.relation <> held.relation
    UNION ALL
    SELECT split, 'entity in no training triple', example, 1
    FROM held WHERE head NOT IN (FROM seen) OR tail NOT IN (FROM seen)
    UNION ALL
    SELECT split, 'relation in no training triple', example, 1 FROM held ANTI JOIN train USING (relation)
    UNION ALL
    SELECT split, 'triple stated by a given type', example, 1 FROM held SEMI JOIN typed USING (head, tail)
    UNION ALL
    SELECT split, 'answer named in the other entity''s description', example, 1
    FROM held JOIN worded AS h ON h.id = head JOIN worded AS t ON t.id = tail
    WHERE (t.name <> '  ' AND contains(h.description, t.name)) OR (h.name <> '  ' AND contains(t.description, h.name))
),
checks AS (
    FROM unnest(['train', 'valid', 'test']) AS splits(split), unnest([
        'triples', 'repeat of a triple in the source', 'entity without a description', 'negative that is also a fact'
    ]) AS findings(finding)
    UNION ALL
    FROM unnest(['valid', 'test']) AS splits(split), unnest([
        'triple also in train', 'triple in both valid and test', 'mirror or inverse in train', 'reversed pair in train',
        'same pair in train under another relation', 'entity in no training triple', 'relation in no training triple',
        'triple stated by a given type', 'answer named in the other entity''s description'
    ]) AS findings(finding)
)
SELECT split, finding, coalesce(sum(count), 0)::BIGINT AS count, min(example) AS example
FROM checks LEFT JOIN found USING (split, finding)
GROUP BY split, finding
ORDER BY split, finding;

-- name: documents
-- reads: document_splits, documents
-- makes: audit
WITH texts AS (SELECT id, split, md5(text) AS text FROM documents JOIN document_splits USING (id)),
held AS (
    SELECT id, split, text IN (SELECT text FROM texts WHERE split = 'train') AS repeated
    FROM texts WHERE split <> 'train'
)
SELECT split, 'documents' AS finding, count(*) AS count, min(id) AS example FROM held GROUP BY split
UNION ALL
SELECT split, 'document whose text is also in train', count(*) FILTER (repeated), min(id) FILTER (repeated)
FROM held GROUP BY split
ORDER BY split, finding;
