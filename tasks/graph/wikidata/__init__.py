"""Reading a Wikidata dump."""
