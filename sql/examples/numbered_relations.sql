WITH used AS (
    SELECT relation AS id, bool_or(split = 'train') AS is_seen
    FROM (SELECT relation, split FROM triples UNION ALL SELECT relation, split FROM negatives WHERE split <> 'train')
    WHERE list_contains($splits, split)
    GROUP BY id
)
SELECT id, (row_number() OVER (ORDER BY NOT is_seen, id) - 1)::INTEGER AS number FROM used
