SELECT [head, relation, tail] AS cells FROM triples WHERE split = $split ORDER BY head, relation, tail
