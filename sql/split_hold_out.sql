-- Taking a probe's facts out of the training data.

-- name: held_facts
-- reads: probe_facts
-- makes: held_facts
-- By subject, so that no fact is given away by another about the same one.
SELECT * FROM probe_facts WHERE draw($seed, ['fact', lower(subject)]) < $share ORDER BY number;

-- name: fact_ends
-- reads: $entities, $facts
-- makes: fact_ends
-- The entities that each end of a fact may be: the one with its id, and those with its name.
WITH ends AS (
    SELECT number, true AS is_subject, subject_id AS id, subject AS name FROM query_table($facts)
    UNION ALL
    SELECT number, false, object_id, object FROM query_table($facts)
)
SELECT number, is_subject, id, lower(name) AS name FROM ends WHERE id IS NOT NULL
UNION
SELECT ends.number, is_subject, known.id, lower(ends.name)
FROM ends JOIN query_table($entities) AS known ON lower(known.name) = lower(ends.name);

-- name: held_pairs
-- reads: fact_ends, held_facts
-- makes: held_pairs
-- Each end of a held-out fact, with the other's name and, where the graph has it, id.
SELECT DISTINCT one.id, other.id AS other, lower(CASE WHEN one.is_subject THEN object ELSE subject END) AS other_name
FROM fact_ends AS one
JOIN held_facts USING (number)
LEFT JOIN fact_ends AS other ON other.number = one.number AND other.is_subject <> one.is_subject;

-- name: cleared_triples
-- reads: assigned, held_pairs
-- makes: assigned
-- Any relation between the two ends, in either direction, could give the fact away.
SELECT assigned.* REPLACE (CASE WHEN split = 'train' AND id IS NOT NULL THEN 'held out' ELSE split END AS split)
FROM assigned LEFT JOIN (SELECT DISTINCT id, other FROM held_pairs) ON id = head AND other = tail;

-- name: cleared_entities
-- reads: held_pairs, source_entities
-- makes: cleared_entities
-- A description loses the sentences that name the other end, and an entity such a type.
WITH others AS (SELECT id, list(DISTINCT other) AS ids, list(DISTINCT other_name) AS names FROM held_pairs GROUP BY id),
cut AS (
    SELECT
        given.*, ids, names,
        trim(array_to_string(list_filter(
            regexp_extract_all(description, '(?s).*?(?:[.!?]\s+|$)'), lambda sentence: NOT names_any(sentence, names)
        ), '')) AS rest
    FROM source_entities AS given JOIN others USING (id)
)
SELECT *, false AS is_cut FROM source_entities ANTI JOIN others USING (id)
UNION ALL BY NAME
SELECT
    id, name, aliases,
    list_filter(types, lambda type: NOT list_contains(ids, type)) AS types,
    names_any(cut.description, names) AS is_cut,
    CASE WHEN NOT is_cut THEN cut.description WHEN names_any(rest, names) THEN '' ELSE coalesce(rest, '') END AS description
FROM cut;

-- name: drops
-- reads: assigned, cleared_entities
-- makes: rows for the manifest's drops
SELECT 'training triple between the ends of a held-out fact' AS reason, count(*) AS count, min(head || ' | ' || relation || ' | ' || tail) AS example
FROM assigned WHERE split = 'held out'
UNION ALL
SELECT 'description cut where it states a held-out fact', count(*), min(id) FROM cleared_entities WHERE is_cut;
