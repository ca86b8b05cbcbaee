-- Entities are split, and each split keeps the triples among its own. One that joins two splits has none.
SELECT
    * REPLACE (
        CASE WHEN entity_split($seed, head, $valid, $test) = entity_split($seed, tail, $valid, $test)
        THEN entity_split($seed, head, $valid, $test) END AS split
    )
FROM statements
