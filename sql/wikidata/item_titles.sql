WITH known AS (SELECT id FROM kept_items UNION SELECT id FROM corpus_entities)
SELECT id, min(title) AS title FROM known LEFT JOIN sitelinks ON entity = id GROUP BY id
