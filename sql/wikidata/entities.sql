-- The kept items, and whatever else the corpus mentions.
SELECT
    id,
    coalesce(label, item_titles.title, corpus_entities.title, id) AS name,
    coalesce(CASE WHEN $prefers_lead THEN lead END, description, lead, '') AS description,
    coalesce(aliases, []) AS aliases,
    coalesce(types, []) AS types
FROM item_titles
LEFT JOIN single_items USING (id)
LEFT JOIN corpus_entities USING (id)
