-- The texts themselves order the copies of an item, so that the choice among them never varies.
SELECT (label, description) AS row, 'entities' AS role, id, coalesce(label, title) AS name, description
FROM (FROM wikidata_items SEMI JOIN kept_items USING (id))
LEFT JOIN (SELECT entity AS id, min(title) AS title FROM sitelinks GROUP BY entity) USING (id)
