-- The relations of training triples come first, and those that only false triples have come last.
WITH used AS (
    SELECT relation AS id, bool_or(split = 'train') AS is_seen, bool_or(is_true) AS is_stated
    FROM (
        SELECT relation, split, true AS is_true FROM triples
        UNION ALL SELECT relation, split, false FROM negatives WHERE split <> 'train'
    )
    WHERE list_contains($splits, split)
    GROUP BY id
)
SELECT id, (row_number() OVER (ORDER BY NOT is_seen, NOT is_stated, id) - 1)::INTEGER AS number FROM used
