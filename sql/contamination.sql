-- Which of a probe's facts the training data states.

-- name: fact_keys
-- reads: fact_ends, $facts
-- makes: rows for Python
SELECT
    number, subject, object,
    coalesce(list(id ORDER BY id) FILTER (is_subject), []) AS subject_ids,
    coalesce(list(id ORDER BY id) FILTER (NOT is_subject), []) AS object_ids
FROM query_table($facts) LEFT JOIN fact_ends USING (number)
GROUP BY number, subject, object
ORDER BY number;

-- name: held_sentences
-- reads: stating
-- makes: held_sentences
SELECT DISTINCT document, start, stop, text FROM stating ORDER BY document, start;

-- name: sentence_drops
-- reads: held_sentences
-- makes: rows for the manifest's drops
SELECT 'training sentence that states a held-out fact' AS reason, count(*) AS count, min(text) AS example FROM held_sentences;

-- name: exposure
-- reads: entities, fact_ends, held_facts, probe_facts, stating, triples
-- makes: exposure
WITH pairs AS (
    SELECT one.number, one.id, other.id AS other
    FROM fact_ends AS one JOIN fact_ends AS other ON other.number = one.number AND other.is_subject <> one.is_subject
),
joined AS (SELECT number FROM pairs SEMI JOIN (FROM triples WHERE split = 'train') ON head = id AND tail = other),
described AS (
    SELECT fact_ends.number
    FROM fact_ends JOIN probe_facts USING (number) JOIN entities USING (id)
    WHERE names_any(description, [lower(CASE WHEN is_subject THEN object ELSE subject END)])
),
sources AS (
    SELECT
        number, relation, subject, object,
        number IN (SELECT number FROM stating) AS in_sentence,
        number IN (FROM joined) AS in_triple,
        number IN (FROM described) AS in_description
    FROM probe_facts
)
SELECT
    * EXCLUDE (number),
    CASE
        WHEN in_sentence OR in_triple OR in_description THEN 'seen'
        WHEN (relation, subject, object) IN (SELECT (relation, subject, object) FROM held_facts) THEN 'held_out'
        ELSE 'unseen'
    END AS exposure
FROM sources
ORDER BY number;
