-- Only the few items that a dump repeats are sorted.
WITH repeated AS (SELECT id FROM wikidata_items GROUP BY id HAVING count(*) > 1)
FROM wikidata_items ANTI JOIN repeated USING (id)
UNION ALL
FROM wikidata_items SEMI JOIN repeated USING (id)
QUALIFY row_number() OVER (PARTITION BY id ORDER BY label, description, aliases, types) = 1
