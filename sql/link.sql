-- The `link` stage: the alias table, and the documents that the linker reads.

-- name: gold_spans
-- reads: document_splits, given_mentions, links
-- makes: gold_spans
-- The source's hyperlinks and given mentions, each with its document's split. A null entity is a link to no entity.
SELECT spans.*, document_splits.split
FROM (
    SELECT document, start, stop, entity, 'hyperlink' AS source FROM links
    UNION ALL
    SELECT document, start, stop, entity, 'given' FROM given_mentions
) AS spans
JOIN document_splits ON document_splits.id = spans.document;

-- name: training_text
-- reads: aliases, document_splits, documents
-- makes: rows for Python
-- How much training text there is, and how freely it links: the share of a name's documents that link it.
SELECT
    coalesce(sum(linked_documents) / nullif(sum(documents), 0), 0)::DOUBLE AS link_rate,
    (
        SELECT coalesce(sum(length(text)), 0)::BIGINT
        FROM documents JOIN document_splits USING (id)
        WHERE split = 'train'
    ) AS characters
FROM (
    SELECT DISTINCT alias, documents, linked_documents
    FROM aliases
    WHERE kind = 'name' AND lower_case_documents = 0 AND NOT regexp_matches(alias, '^[\p{Ll}\d]')
);

-- name: anchors
-- reads: documents, gold_spans
-- makes: anchors
-- The anchor text of every hyperlink and given mention in a training document. Cut per document: a join would copy
-- a long article for each of its links.
SELECT
    document,
    unnest(
        list_transform(spans, lambda span: {'alias': trim(text[span.start + 1 : span.stop]), 'entity': span.entity}),
        recursive := true
    )
FROM (
    SELECT document, list({'start': start, 'stop': stop, 'entity': entity}) AS spans
    FROM gold_spans
    WHERE split = 'train' AND entity IS NOT NULL
    GROUP BY document
)
JOIN documents ON id = document;

-- name: candidates
-- reads: anchors, entities, redirects, titles
-- makes: candidates
-- Every (alias, entity), with its training anchors and the strongest way in which the alias names the entity.
WITH pages AS (
    SELECT title, entity, 1 AS strength FROM titles
    UNION ALL
    SELECT title, entity, 2 FROM redirects
    UNION ALL
    SELECT name, id, 1 FROM entities WHERE name = id
),
whole AS (
    SELECT name AS alias, id AS entity, 1 AS strength FROM entities
    UNION ALL
    SELECT unnest(aliases), id, 2 FROM entities
    UNION ALL
    FROM pages
),
-- A wiki capitalises every title, so "Direct action" also stands for "direct action".
lowered AS (
    SELECT lower(title) AS alias, entity, strength FROM pages WHERE title[2:] = lower(title[2:])
),
-- "Mercury (planet)" and "Paris, Texas" without their qualifiers.
short AS (
    SELECT regexp_extract(alias, '^(.+?)(?: ?[(（][^()]*[)）]|, \p{Lu}[^,]*)$', 1) AS alias, entity, 3 AS strength
    FROM (FROM whole UNION ALL FROM lowered)
    WHERE strength = 1
),
-- People are known by a type, or by dates of life at the start of their description.
surnames AS (
    SELECT
        regexp_extract(
            regexp_replace(name, '(,? (Jr|Sr)\.?)?( \([^()]*\))?$', ''),
            '^(?:\p{Lu}[\pL.''’-]* ){1,3}(?:(?:van|von|de|der|da|di) )*(\p{Lu}[\pL''’-]*\p{Ll})$', 1
        ) AS alias,
        id AS entity,
        4 AS strength
    FROM entities
    WHERE regexp_matches(
            array_to_string(types, '|'),
            '(?i)(^|\|)(Q5|human|people|.*\b(person|biography|officeholder|writer|scientist|philosopher|artist|player))($|\|)'
        )
        OR regexp_matches(
            description,
            '^[^()]{3,60}\([^()]*(\bborn\b[^()]*\d{4}|\d{1,2}\D{1,12}\d{4}[^()]*[–—-][^()]*\d{4})'
        )
),
everything AS (
    SELECT *, 0 AS count FROM (FROM whole UNION ALL FROM lowered UNION ALL FROM short UNION ALL FROM surnames)
    UNION ALL
    SELECT alias, entity, 5, 1 FROM anchors
)
SELECT
    alias,
    entity,
    ['name', 'alias', 'short', 'surname', 'anchor'][min(strength)] AS kind,
    sum(count)::BIGINT AS count
FROM everything
WHERE alias <> '' AND entity IN (SELECT id FROM entities)
GROUP BY alias, entity;

-- name: drops
-- reads: candidates, links
-- makes: rows for the manifest's drops
SELECT 'alias too long' AS reason, count(DISTINCT alias) AS count, min(alias) AS example
FROM candidates
WHERE length(alias) > $longest
UNION ALL
SELECT 'hyperlink names no entity', count(*), min(target)
FROM links
WHERE entity IS NULL;

-- name: alias_hashes
-- reads: candidates
-- makes: rows for Python
-- The strings to count. Lower-case forms show which capitalised aliases are just common words.
SELECT DISTINCT text_hash(form) AS hash
FROM (SELECT DISTINCT unnest([alias, lower(alias)]) AS form FROM candidates WHERE length(alias) <= $longest)
ORDER BY hash;

-- name: aliases
-- reads: anchors, candidates, occurrences
-- makes: aliases
-- The alias table. All counts are of training documents.
WITH seen AS (
    SELECT alias, sum(documents)::BIGINT AS documents FROM occurrences GROUP BY alias
),
linked AS (
    SELECT alias, count(DISTINCT document) AS documents FROM anchors GROUP BY alias
),
counted AS (
    SELECT
        candidates.*,
        -- A name or given alias counts as one anchor and a shortened name as a tenth. Whole numbers sum exactly.
        10 * count + CASE WHEN kind IN ('name', 'alias') THEN 10 WHEN kind = 'anchor' THEN 0 ELSE 1 END AS weight,
        coalesce(greatest(seen.documents, linked.documents), 0) AS documents,
        coalesce(linked.documents, 0) AS linked_documents,
        CASE WHEN candidates.alias <> lower(candidates.alias) THEN coalesce(lowered.documents, 0) ELSE 0 END
            AS lower_case_documents
    FROM candidates
    LEFT JOIN seen ON seen.alias = candidates.alias
    LEFT JOIN linked ON linked.alias = candidates.alias
    LEFT JOIN seen AS lowered ON lowered.alias = lower(candidates.alias)
    WHERE length(candidates.alias) <= $longest
)
SELECT
    alias,
    entity,
    count,
    weight::DOUBLE / sum(weight) OVER (PARTITION BY alias) AS prior,
    kind,
    documents,
    linked_documents,
    lower_case_documents,
    (linked_documents + 0.5)::DOUBLE / (documents + 1) AS link_probability
FROM counted
ORDER BY alias, prior DESC, entity;

-- name: alias_index
-- reads: aliases
-- makes: rows for Python
-- Each alias's most common candidates, in the order in which the linker searches them.
SELECT text_hash(alias) AS hash, alias AS key, * EXCLUDE (alias)
FROM aliases
QUALIFY row_number() OVER (PARTITION BY alias ORDER BY prior DESC, kind <> 'name', entity) <= $candidates
ORDER BY hash, key, prior DESC, kind <> 'name', entity;

-- name: entity_index
-- reads: anchors, documents, entities, triples
-- makes: rows for Python
-- Each entity's name and its closest neighbours, by training triples and the links of training articles.
WITH edges AS (
    SELECT head, tail FROM triples WHERE split = 'train'
    UNION ALL
    SELECT document, entity FROM anchors WHERE document IN (SELECT id FROM documents WHERE title IS NOT NULL)
),
closest AS (
    SELECT head, tail
    FROM (FROM edges UNION ALL SELECT tail, head FROM edges)
    WHERE head <> tail
    GROUP BY head, tail
    QUALIFY row_number() OVER (PARTITION BY head ORDER BY count(*) DESC, md5(tail)) <= $neighbours
),
lists AS (
    SELECT head AS id, list_sort(list(tail)) AS neighbours FROM closest GROUP BY head
)
SELECT text_hash(id) AS hash, id AS key, coalesce(name, id) AS name, coalesce(neighbours, []) AS neighbours
FROM entities
LEFT JOIN lists USING (id)
ORDER BY hash, key;

-- name: document_rows
-- reads: document_splits, gold_spans
-- makes: rows for Python
-- How many rows the statement `documents` gives.
SELECT count(*) AS total
FROM (SELECT split FROM gold_spans UNION ALL SELECT split FROM document_splits)
WHERE list_contains($splits, split);

-- name: documents
-- reads: document_splits, documents, entities, gold_spans
-- makes: rows for Python
-- A row for each gold span, then one with the document's text and subject. Shards are cut after a row with
-- text, so a document stays with its spans, and no list has to be held in memory.
SELECT document, start, stop, entity, source, split, '' AS text
FROM gold_spans
WHERE list_contains($splits, split)
UNION ALL
SELECT documents.id, NULL, NULL, entities.id, NULL, document_splits.split, text
FROM documents
JOIN document_splits USING (id)
LEFT JOIN entities ON entities.id = CASE WHEN title IS NOT NULL THEN documents.id END
WHERE list_contains($splits, document_splits.split)
ORDER BY document, start NULLS LAST, stop DESC, source, entity;

-- name: sources
-- reads: mentions
-- makes: rows for Python
SELECT source, count(*) AS count FROM mentions GROUP BY source ORDER BY source;
