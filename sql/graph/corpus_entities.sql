-- Everything that the corpus can mention. An article's own title beats that of a link to it.
WITH seen AS (
    SELECT id, title, lead, 0 AS preference FROM documents WHERE is_article
    UNION ALL SELECT DISTINCT entity, target, NULL, 1 FROM links
    UNION ALL SELECT DISTINCT entity, target, NULL, 1 FROM infobox_links
    UNION ALL SELECT DISTINCT entity, NULL, NULL, 2 FROM given_mentions
)
SELECT id, title, lead::VARCHAR AS lead
FROM seen
WHERE id IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY id ORDER BY preference, title) = 1
