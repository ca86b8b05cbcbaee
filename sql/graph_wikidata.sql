-- A graph from Wikidata's items and statements.

-- name: item_filter_results
-- reads: corpus_entities, wikidata_items
-- makes: item_filter_results
-- Each item once, with the reason why the filters leave it out, if there is one.
SELECT
    id,
    CASE
        WHEN $in_corpus AND id NOT IN (SELECT id FROM corpus_entities WHERE lead IS NOT NULL)
            THEN 'item whose page is no article of the corpus'
        WHEN bool_or(list_has_any(types, $without_types::VARCHAR[])) THEN 'item of a type in graph.without_types'
        WHEN $types::VARCHAR[] IS NOT NULL AND NOT bool_or(list_has_any(types, $types::VARCHAR[]))
            THEN 'item of no type in graph.types'
    END AS rejection_reason
FROM wikidata_items
GROUP BY id;

-- name: statement_filter_results
-- reads: item_filter_results, wikidata_statements
-- makes: statement_filter_results
SELECT
    head, relation, tail,
    CASE
        WHEN list_contains($without_properties::VARCHAR[], relation)
            OR NOT list_contains($properties::VARCHAR[], relation) THEN 'statement of a property that is left out'
        WHEN h.rejection_reason IS NOT NULL THEN 'statement about an item that is left out'
        WHEN t.id IS NULL OR t.rejection_reason IS NOT NULL THEN 'statement whose tail is not a kept item'
    END AS rejection_reason
FROM wikidata_statements
JOIN item_filter_results AS h ON h.id = head
LEFT JOIN item_filter_results AS t ON t.id = tail;

-- name: kept_items
-- reads: item_filter_results, statement_filter_results
-- makes: kept_items
-- Degrees are counted once, before any item is left out for its own.
WITH degrees AS (
    SELECT id, count(*) AS degree
    FROM (
        SELECT unnest([head, tail]) AS id
        FROM (SELECT DISTINCT head, relation, tail FROM statement_filter_results WHERE rejection_reason IS NULL AND $min_degree > 0)
    )
    GROUP BY id
)
SELECT id FROM item_filter_results LEFT JOIN degrees USING (id) WHERE rejection_reason IS NULL AND coalesce(degree, 0) >= $min_degree;

-- name: drops
-- reads: item_filter_results, kept_items, statement_filter_results
-- makes: rows for the manifest's drops
WITH dropped(reason, example) AS (
    SELECT coalesce(rejection_reason, 'item below graph.min_degree'), id FROM item_filter_results ANTI JOIN kept_items USING (id)
    UNION ALL
    SELECT coalesce(rejection_reason, 'statement of an item below graph.min_degree'), head || ' | ' || relation || ' | ' || tail
    FROM statement_filter_results
    WHERE rejection_reason IS NOT NULL OR head NOT IN (FROM kept_items) OR tail NOT IN (FROM kept_items)
)
SELECT reason, count(*) AS count, min(example) AS example FROM dropped GROUP BY reason;

-- name: stated
-- reads: kept_items, statement_filter_results
-- makes: stated
SELECT head, relation, tail, NULL::VARCHAR AS split, true AS is_true
FROM statement_filter_results
WHERE rejection_reason IS NULL AND head IN (FROM kept_items) AND tail IN (FROM kept_items);

-- name: given_entities
-- reads: kept_items
-- makes: given_entities
SELECT 'wikidata' AS role, id FROM kept_items;

-- name: given_relations
-- reads: wikidata_properties
-- makes: given_relations
SELECT (label, description) AS row, 'wikidata' AS role, id, label AS name, description FROM wikidata_properties;

-- name: any_article
-- reads: documents, sitelinks
-- makes: rows for Python
SELECT id FROM documents SEMI JOIN sitelinks ON entity = id LIMIT 1;

-- name: item_titles
-- reads: corpus_entities, kept_items, sitelinks
-- makes: item_titles
WITH known AS (SELECT id FROM kept_items UNION SELECT id FROM corpus_entities)
SELECT id, min(title) AS title FROM known LEFT JOIN sitelinks ON entity = id GROUP BY id;

-- name: single_items
-- reads: wikidata_items
-- makes: single_items
-- Only the few items that a dump repeats are sorted.
WITH repeated AS (SELECT id FROM wikidata_items GROUP BY id HAVING count(*) > 1)
FROM wikidata_items ANTI JOIN repeated USING (id)
UNION ALL
FROM wikidata_items SEMI JOIN repeated USING (id)
QUALIFY row_number() OVER (PARTITION BY id ORDER BY label, description, aliases, types) = 1;

-- name: entities
-- reads: corpus_entities, item_titles, single_items
-- makes: unsorted_entities
-- The kept items, and whatever else the corpus mentions.
SELECT
    id,
    coalesce(label, item_titles.title, corpus_entities.title, id) AS name,
    coalesce(CASE WHEN $prefers_lead THEN lead END, description, lead, '') AS description,
    coalesce(aliases, []) AS aliases,
    coalesce(types, []) AS types
FROM item_titles
LEFT JOIN single_items USING (id)
LEFT JOIN corpus_entities USING (id);

-- name: sorted_entities
-- reads: unsorted_entities
-- makes: entities
FROM unsorted_entities ORDER BY id;

-- name: corpus_only_entities
-- reads: corpus_entities, documents, single_items
-- makes: corpus_only_entities
-- The entities that are known only because a document links them. With `in_corpus`, links choose the items.
SELECT id
FROM corpus_entities
WHERE id NOT IN (SELECT id FROM documents WHERE is_article) AND ($in_corpus OR id NOT IN (SELECT id FROM single_items))
ORDER BY id;

-- name: first_triples
-- reads: triples, wikidata_statements
-- makes: rows for Python
SELECT head, relation, tail
FROM (SELECT *, row_number() OVER () AS row FROM wikidata_statements) SEMI JOIN triples USING (head, relation, tail)
GROUP BY head, relation, tail
ORDER BY min(row)
LIMIT $limit;
