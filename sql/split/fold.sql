-- One fold of all the graph's facts is held out. The rest are for training and validation.
SELECT head, relation, tail, CASE
    WHEN floor(draw($seed, ['fold', head, relation, tail]) * $folds) = $fold THEN 'test'
    WHEN draw($seed, ['fold validation', head, relation, tail]) < $valid THEN 'valid'
    ELSE 'train'
END AS split
FROM (SELECT DISTINCT head, relation, tail FROM triples)
ORDER BY head, relation, tail
