WITH train AS (SELECT * FROM triples WHERE split = 'train'),
held AS (
    SELECT *, head || ' | ' || relation || ' | ' || tail AS example FROM triples WHERE split <> 'train'
),
seen AS (SELECT head AS id FROM train UNION SELECT tail FROM train),
typed AS (SELECT id AS head, unnest(types) AS tail FROM source_entities),
found AS (
    SELECT split, 'triples' AS finding, example FROM held
    UNION ALL
    SELECT split, 'triple also in train', example FROM held SEMI JOIN train USING (head, relation, tail)
    UNION ALL
    SELECT split, 'reversed pair in train', example
    FROM held SEMI JOIN train ON train.head = held.tail AND train.tail = held.head
    UNION ALL
    SELECT split, 'same pair in train under another relation', example
    FROM held SEMI JOIN train
        ON train.head = held.head AND train.tail = held.tail AND train.relation <> held.relation
    UNION ALL
    SELECT split, 'entity in no training triple', example
    FROM held WHERE head NOT IN (FROM seen) OR tail NOT IN (FROM seen)
    UNION ALL
    SELECT split, 'relation in no training triple', example FROM held ANTI JOIN train USING (relation)
    UNION ALL
    SELECT split, 'triple stated by a given type', example FROM held SEMI JOIN typed USING (head, tail)
),
checks AS (
    SELECT * FROM unnest(['valid', 'test']) AS splits(split), unnest([
        'triples', 'triple also in train', 'reversed pair in train', 'same pair in train under another relation',
        'entity in no training triple', 'relation in no training triple', 'triple stated by a given type'
    ]) AS findings(finding)
)
SELECT split, finding, count(example) AS count, min(example) AS example
FROM checks LEFT JOIN found USING (split, finding)
GROUP BY split, finding
ORDER BY split, finding
