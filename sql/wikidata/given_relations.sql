SELECT (label, description) AS row, 'wikidata' AS role, id, label AS name, description FROM wikidata_properties
