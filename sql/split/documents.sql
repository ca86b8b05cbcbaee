WITH drawn AS (SELECT id, draw($seed, ['document', id]) AS drawn FROM documents)
SELECT
    id,
    CASE
        -- However small the corpus, something is left to train on.
        WHEN drawn = (SELECT max(drawn) FROM drawn) THEN 'train'
        WHEN drawn < $test THEN 'test'
        WHEN drawn < $test + $valid THEN 'valid'
        ELSE 'train'
    END AS split
FROM drawn
ORDER BY id
