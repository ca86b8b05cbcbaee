-- A triple's split depends on the seed and itself alone, so it stays put when the source grows.
SELECT
    head, relation, tail,
    CASE WHEN drawn < $test THEN 'test' WHEN drawn < $test + $valid THEN 'valid' ELSE 'train' END AS split
FROM (
    SELECT *, draw($seed, ['triple', head, relation, tail]) AS drawn
    FROM (SELECT DISTINCT head, relation, tail FROM source_triples)
)
ORDER BY head, relation, tail
