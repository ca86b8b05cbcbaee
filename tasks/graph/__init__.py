"""The `graph` stage: entities, relations and triples."""
