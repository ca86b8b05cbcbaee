SELECT head, relation, tail, split FROM given_triples
