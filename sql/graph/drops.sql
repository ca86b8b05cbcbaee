SELECT 'repeated triple' AS reason, coalesce(sum(repeats), 0)::BIGINT AS count, min(triple) AS example
FROM (
    SELECT head || ' | ' || relation || ' | ' || tail AS triple, count(*) - 1 AS repeats
    FROM stated GROUP BY head, relation, tail, split HAVING repeats > 0
)
UNION ALL
SELECT 'later row for an id that is already described', coalesce(sum(repeats), 0)::BIGINT, min(id)
FROM (
    SELECT id, count(*) - 1 AS repeats FROM given_entities GROUP BY id
    UNION ALL
    SELECT id, count(*) - 1 FROM given_relations GROUP BY id
)
WHERE repeats > 0
