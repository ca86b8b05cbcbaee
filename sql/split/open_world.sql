-- Entities are split. A held-out triple joins one held-out entity to a training entity; with two it has no split.
SELECT
    * EXCLUDE (of_head, of_tail)
    REPLACE (CASE WHEN of_head = 'train' THEN of_tail WHEN of_tail = 'train' THEN of_head END AS split)
FROM (
    SELECT
        *,
        entity_split($seed, head, $valid, $test) AS of_head,
        entity_split($seed, tail, $valid, $test) AS of_tail
    FROM statements
)
