-- The entities that each end of a fact may be: the one with its id, and those with its name.
WITH ends AS (
    SELECT number, true AS is_subject, subject_id AS id, subject AS name FROM query_table($facts)
    UNION ALL
    SELECT number, false, object_id, object FROM query_table($facts)
)
SELECT number, is_subject, id, lower(name) AS name FROM ends WHERE id IS NOT NULL
UNION
SELECT ends.number, is_subject, known.id, lower(ends.name)
FROM ends JOIN query_table($entities) AS known ON lower(known.name) = lower(ends.name)
