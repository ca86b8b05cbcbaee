-- The `split` stage. Each kind of split makes `assigned`.

-- name: labelled_triples
-- reads: source_negatives, source_triples
-- makes: labelled_triples
SELECT *, true AS is_true FROM source_triples UNION ALL SELECT *, false FROM source_negatives;

-- name: given
-- reads: labelled_triples
-- makes: assigned
FROM labelled_triples;

-- name: random
-- reads: labelled_triples, reverse_groups
-- makes: assigned
-- A triple's split depends only on the seed, itself and its reverses, so other triples never move it.
SELECT labelled_triples.* REPLACE (
    split_of(draw($seed, [
        'triple', coalesce(first_head, head), coalesce(first_relation, relation), coalesce(first_tail, tail)
    ]), $valid, $test) AS split
)
FROM labelled_triples LEFT JOIN reverse_groups USING (head, relation, tail);

-- name: transductive
-- reads: assigned, reverse_groups
-- makes: assigned
-- After `random`, a held-out triple goes back to training if it has an entity or a relation that training lacks.
WITH trained AS (FROM assigned WHERE split = 'train' AND is_true),
unseen AS (
    (SELECT unnest([head, tail]) AS id FROM assigned WHERE split <> 'train')
    EXCEPT (SELECT unnest([head, tail]) FROM trained)
),
-- Its reverses go with it. They have the same entities, but may have another relation.
followers AS (
    SELECT head, relation, tail, true AS follows
    FROM reverse_groups
    SEMI JOIN (FROM reverse_groups ANTI JOIN trained USING (relation)) USING (first_head, first_relation, first_tail)
)
SELECT assigned.* REPLACE (
    CASE
        WHEN head IN (FROM unseen) OR tail IN (FROM unseen) OR relation NOT IN (SELECT relation FROM trained) OR follows
        THEN 'train'
        ELSE split
    END AS split
)
FROM assigned LEFT JOIN followers USING (head, relation, tail);

-- name: inductive
-- reads: labelled_triples
-- makes: assigned
-- Entities are split, and each split keeps the triples among its own. One that joins two splits has none.
SELECT
    * REPLACE (
        CASE WHEN entity_split($seed, head, $valid, $test) = entity_split($seed, tail, $valid, $test)
        THEN entity_split($seed, head, $valid, $test) END AS split
    )
FROM labelled_triples;

-- name: open_world
-- reads: labelled_triples
-- makes: assigned
-- Entities are split. A held-out triple joins one held-out entity to a training entity; with two it has no split.
SELECT
    * EXCLUDE (of_head, of_tail)
    REPLACE (CASE WHEN of_head = 'train' THEN of_tail WHEN of_tail = 'train' THEN of_head END AS split)
FROM (
    SELECT
        *,
        entity_split($seed, head, $valid, $test) AS of_head,
        entity_split($seed, tail, $valid, $test) AS of_tail
    FROM labelled_triples
);

-- name: inverse_relations
-- reads: inverse_relations
-- makes: inverses
FROM inverse_relations ORDER BY relation, inverse;

-- name: drops
-- reads: assigned
-- makes: rows for the manifest's drops
SELECT
    'triple whose two entities fit no one split' AS reason,
    count(*) AS count,
    min(head || ' | ' || relation || ' | ' || tail) AS example
FROM assigned
WHERE split IS NULL;

-- name: triples
-- reads: assigned
-- makes: triples or negatives
SELECT DISTINCT head, relation, tail, split
FROM assigned
WHERE is_true = $is_true AND split <> 'held out'
ORDER BY head, relation, tail, split;

-- name: changed_types
-- reads: assigned, source_entities, triples
-- makes: changed_types
-- The entities whose types are not simply the given ones. Lists cannot spill to disk, so only theirs are made.
-- Wikidata's types are its triples too, and those of other splits are withheld.
WITH withheld AS (
    SELECT head AS id, list(tail) AS withheld_types
    FROM assigned WHERE split IS DISTINCT FROM 'train' AND relation = 'P31' AND $types_are_triples GROUP BY head
),
given AS (
    SELECT id, list_filter(types, lambda type: NOT coalesce(list_contains(withheld_types, type), false)) AS types
    FROM source_entities LEFT JOIN withheld USING (id)
    WHERE $only_implied OR len(source_entities.types) = 0 OR withheld_types IS NOT NULL
),
-- An entity without given types takes them from training triples: first from the type relation, else from
-- the relations that it is the value of.
stated AS (
    SELECT head AS id, list_sort(list(tail)) AS stated_types
    FROM triples SEMI JOIN given ON id = head WHERE split = 'train' AND relation = $type_relation GROUP BY head
),
implied AS (
    SELECT tail AS id, list_sort(list(DISTINCT 'value of ' || relation)) AS implied_types
    FROM triples SEMI JOIN given ON id = tail WHERE split = 'train' AND $implied_types GROUP BY tail
)
SELECT
    id,
    CASE
        WHEN $only_implied THEN coalesce(implied_types, [])
        WHEN len(types) > 0 THEN types
        ELSE coalesce(stated_types, implied_types, [])
    END AS changed
FROM given LEFT JOIN stated USING (id) LEFT JOIN implied USING (id);

-- name: entities
-- reads: changed_types, source_entities
-- makes: entities
SELECT
    id, name, description, aliases,
    coalesce(changed, types) AS types,
    (row_number() OVER (ORDER BY id) - 1)::INTEGER AS number
FROM source_entities LEFT JOIN changed_types USING (id)
ORDER BY id;

-- name: relations
-- reads: source_relations, triples
-- makes: relations
-- Training relations are numbered first, so that their numbers do not depend on held-out triples.
SELECT
    id, name, description,
    (row_number() OVER (
        ORDER BY id NOT IN (SELECT relation FROM triples WHERE split = 'train'), id
    ) - 1)::INTEGER AS number
FROM source_relations
ORDER BY number;

-- name: documents
-- reads: documents
-- makes: document_splits
WITH drawn AS (SELECT id, draw($seed, ['document', id]) AS drawn FROM documents)
SELECT
    id,
    CASE
        -- However small the corpus, something is left to train on.
        WHEN drawn = (SELECT max(drawn) FROM drawn) THEN 'train'
        ELSE split_of(drawn, $valid, $test)
    END AS split
FROM drawn
ORDER BY id;

-- name: fold
-- reads: reverse_groups, triples
-- makes: triples
-- One fold of all the graph's facts is held out, each with its reverses. The rest are for training and validation.
WITH keyed AS (
    SELECT
        head, relation, tail,
        [coalesce(first_head, head), coalesce(first_relation, relation), coalesce(first_tail, tail)] AS parts
    FROM (SELECT DISTINCT head, relation, tail FROM triples) LEFT JOIN reverse_groups USING (head, relation, tail)
)
SELECT head, relation, tail, CASE
    WHEN floor(draw($seed, ['fold'] || parts) * $folds) = $fold THEN 'test'
    WHEN draw($seed, ['fold validation'] || parts) < $valid THEN 'valid'
    ELSE 'train'
END AS split
FROM keyed
ORDER BY head, relation, tail;
