"""A linear-time wikitext scanner: clean prose, links with exact offsets, and infobox fields."""
