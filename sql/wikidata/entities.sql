-- The kept items, and whatever else the corpus mentions. No list is aggregated, since those cannot spill to disk.
WITH known AS (SELECT id FROM kept_items UNION SELECT id FROM corpus_entities),
items AS (
    FROM wikidata_items
    QUALIFY row_number() OVER (PARTITION BY id ORDER BY label, description, aliases, types) = 1
)
SELECT
    id,
    coalesce(label, linked.title, corpus_entities.title, id) AS name,
    coalesce(CASE WHEN $prefers_lead THEN lead END, description, lead, '') AS description,
    coalesce(aliases, []) AS aliases,
    coalesce(types, []) AS types
FROM known
LEFT JOIN items USING (id)
LEFT JOIN (SELECT entity AS id, min(title) AS title FROM sitelinks GROUP BY entity) AS linked USING (id)
LEFT JOIN corpus_entities USING (id)
ORDER BY id
