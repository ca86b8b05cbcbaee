WITH drawn AS (SELECT id, draw($seed, ['document', id]) AS drawn FROM documents)
SELECT
    id,
    CASE
        -- However small the corpus, something is left to train on.
        WHEN drawn = (SELECT max(drawn) FROM drawn) THEN 'train'
        ELSE split_of(drawn, $valid, $test)
    END AS split
FROM drawn
ORDER BY id
