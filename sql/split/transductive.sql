-- As `random`, but a held-out triple has only entities and a relation that training has too. Others go back.
WITH drawn AS (
    SELECT * REPLACE (split_of(draw($seed, ['triple', head, relation, tail]), $valid, $test) AS split) FROM statements
),
trained AS (FROM drawn WHERE split = 'train' AND is_true),
unmet AS (
    (SELECT unnest([head, tail]) AS id FROM drawn WHERE split <> 'train')
    EXCEPT (SELECT unnest([head, tail]) FROM trained)
)
SELECT * REPLACE (
    CASE
        WHEN head IN (FROM unmet) OR tail IN (FROM unmet) OR relation NOT IN (SELECT relation FROM trained) THEN 'train'
        ELSE split
    END AS split
)
FROM drawn
