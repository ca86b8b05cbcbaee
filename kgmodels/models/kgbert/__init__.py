"""KG-BERT: a cross-encoder of triples."""
