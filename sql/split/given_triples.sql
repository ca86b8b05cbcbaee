SELECT head, relation, tail, split FROM source_triples ORDER BY head, relation, tail, split
