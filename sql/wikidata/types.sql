SELECT 'types' AS role, id, unnest(types) AS type FROM wikidata_items SEMI JOIN kept_items USING (id)
