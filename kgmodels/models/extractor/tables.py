"""The names of the extractor's tables, in its examples and in its model folder."""

ENTITIES = "extractor_entities"
RELATIONS = "extractor_relations"
FACTS = "extractor_facts"
VALID_FACTS = "extractor_valid_facts"
VALUES = "extractor_values"
READINGS = "readings"
"""A row for each document and ordered pair of entities, with what the reader found."""

COVERING_SPLITS = ("train", "valid", "test", "context")
"""A document is *covered* if it mentions both entities of a known fact. `covered_by` is the index of the
first of these splits that has one, or else their number."""
