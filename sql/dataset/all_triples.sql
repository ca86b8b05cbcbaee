SELECT [head, relation, tail] AS cells FROM (SELECT DISTINCT head, relation, tail FROM source_triples) ORDER BY head, relation, tail
