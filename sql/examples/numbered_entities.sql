-- The entities of training triples come first, so that their numbers do not depend on any other triple.
WITH stated AS (
    SELECT head, tail, split, true AS is_true FROM triples
    UNION ALL SELECT head, tail, split, false FROM negatives WHERE split <> 'train'
),
used AS (
    SELECT id, bool_or(split = 'train') AS is_seen
    FROM (SELECT unnest([head, tail]) AS id, split FROM stated WHERE list_contains($splits, split))
    GROUP BY id
)
SELECT id, (row_number() OVER (ORDER BY NOT is_seen, id) - 1)::INTEGER AS number FROM used
