-- A triple's split depends on the seed and itself alone, so it stays put when the source grows.
SELECT * REPLACE (split_of(draw($seed, ['triple', head, relation, tail]), $valid, $test) AS split) FROM statements
