SELECT head, relation, tail, split, is_true FROM given_triples
