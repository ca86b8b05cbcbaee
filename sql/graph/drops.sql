SELECT
    'repeated triple' AS reason,
    coalesce(sum(copies - 1), 0)::BIGINT AS count,
    min(head || ' | ' || relation || ' | ' || tail) AS example
FROM (FROM triples UNION ALL FROM negatives)
WHERE copies > 1
UNION ALL
SELECT 'later row for an id that is already described', coalesce(sum(repeats), 0)::BIGINT, min(id)
FROM (
    SELECT id, count(*) - 1 AS repeats FROM given_entities GROUP BY id, role
    UNION ALL
    SELECT id, count(*) - 1 FROM given_relations GROUP BY id, role
)
WHERE repeats > 0
UNION ALL
SELECT 'publisher''s text for an entity that is not in this graph', count(DISTINCT id), min(id)
FROM given_entities ANTI JOIN entities USING (id)
