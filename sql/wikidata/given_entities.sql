SELECT 'wikidata' AS role, id FROM kept_items
