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

-- name: linkable
-- reads: anchors, corpus_only_entities, document_splits, entities, infobox_links
-- makes: linkable
-- The entities that may have aliases. One that only held-out documents link is left out: its name would give
-- their answers away. `only_document` is the training document without which an entity would be left out too.
WITH linked AS (
    SELECT entity AS id, min(document) AS first, max(document) AS last
    FROM (
        SELECT document, entity FROM anchors
        UNION ALL
        SELECT document, entity FROM infobox_links JOIN document_splits ON id = document WHERE split = 'train'
    )
    GROUP BY entity
)
SELECT id, NULL::VARCHAR AS only_document FROM entities ANTI JOIN corpus_only_entities USING (id)
UNION ALL
SELECT id, CASE WHEN first = last THEN first END FROM corpus_only_entities JOIN linked USING (id);

-- name: candidates
-- reads: anchors, entities, linkable, redirects, titles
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
WHERE alias <> '' AND entity IN (SELECT id FROM linkable)
GROUP BY alias, entity;

-- name: drops
-- reads: candidates, entities, linkable, links
-- makes: rows for the manifest's drops
SELECT 'alias too long' AS reason, count(DISTINCT alias) AS count, min(alias) AS example
FROM candidates
WHERE length(alias) > $longest
UNION ALL
SELECT 'hyperlink names no entity', count(*), min(target)
FROM links
WHERE entity IS NULL
UNION ALL
SELECT 'entity without aliases, since only held-out documents link it', count(*), min(id)
FROM entities ANTI JOIN linkable USING (id);

-- name: variants
-- reads: candidates
-- makes: variants
-- Further wordings that follow from a name. The linker tries them, and the baselines do not.
WITH names AS (
    SELECT alias, entity, kind FROM candidates WHERE kind IN ('name', 'alias', 'short') AND length(alias) <= $longest
),
-- "kidney" and "kidneys". A capitalised last word is a proper name, or has been lowered already.
numbers AS (
    SELECT
        CASE
            WHEN regexp_matches(alias, '[^aeiou]ies$') THEN alias[:-4] || 'y'
            WHEN regexp_matches(alias, '(ss|x|sh)es$') THEN alias[:-3]
            WHEN regexp_matches(alias, '[^isu]s$') THEN alias[:-2]
            WHEN regexp_matches(alias, '[^aeiou]y$') THEN alias[:-2] || 'ies'
            WHEN regexp_matches(alias, '(s|x|ch|sh)$') THEN alias || 'es'
            ELSE alias || 's'
        END AS alias,
        entity
    FROM names
    WHERE $english AND regexp_matches(alias, '(^|[ -])[a-z]{4,}$')
),
-- British and American spellings, "Parkinson disease", "liver cirrhosis", and "anemic" for "anemia".
-- The patterns are constants, since DuckDB would compile any other for each row.
rewritten AS (
    SELECT
        unnest([
            regexp_replace(alias, '([a-z])ae([mds])', '\1e\2', 'g'),
            regexp_replace(alias, '\boe([a-z]{3})', 'e\1', 'g'),
            regexp_replace(alias, '([a-z]{3})our\b', '\1or', 'g'),
            regexp_replace(alias, '([a-z]{2})emi([ac])\b', '\1aemi\2', 'g'),
            regexp_replace(alias, '\bhem([ao])', 'haem\1', 'g'),
            regexp_replace(alias, '\be(dem|stro|sopha)', 'oe\1', 'g'),
            regexp_replace(alias, '([a-z]{3})iz(ed|ation|ing)\b', '\1is\2', 'g'),
            regexp_replace(alias, '([a-z]{3})is(ed|ation|ing)\b', '\1iz\2', 'g'),
            regexp_replace(alias, '^(\p{Lu}\w+)''s ([a-z]+)$', '\1 \2', 'g'),
            regexp_replace(alias, '^([a-z]+) of (?:the )?([a-z]+)$', '\2 \1', 'g'),
            regexp_replace(alias, '^([a-z]{4,})ia$', '\1ic', 'g')
        ]) AS alias,
        entity
    FROM names
    WHERE $english
),
-- "English language" and "Colwyn Bay F.C." without the word that says what they are.
partial AS (
    SELECT regexp_extract(alias, '^((?:\p{Lu}\S* )*\p{Lu}\S{2,}) (?:\p{Ll}+|(?:\p{Lu}\.?){2,4})$', 1) AS alias, entity
    FROM names WHERE kind <> 'alias'
    UNION ALL
    SELECT regexp_extract(alias, '^(?:The|(?:\p{Lu}\.?){2,4}) (\p{Lu}\p{Ll}{2}.*)$', 1), entity
    FROM names WHERE kind <> 'alias'
    UNION ALL
    -- Without a middle name or initial.
    SELECT regexp_replace(alias, ' \S+ ', ' '), entity
    FROM names WHERE kind <> 'alias' AND regexp_full_match(alias, '\p{Lu}\p{Ll}+ \p{Lu}(\.|\p{Ll}*) \p{Lu}\p{Ll}+')
),
acronyms AS (
    SELECT regexp_replace(alias, '\P{Lu}', '', 'g') AS alias, entity
    FROM names
    WHERE kind = 'name' AND regexp_full_match(alias, '\p{Lu}\p{Ll}+(( of| and| for| the)* \p{Lu}\p{Ll}+){1,5}')
)
SELECT alias, entity, min(kind) AS kind
FROM (
    SELECT *, 'variant' AS kind FROM (FROM numbers UNION ALL FROM rewritten)
    UNION ALL SELECT *, 'partial' FROM partial
    UNION ALL SELECT *, 'acronym' FROM acronyms
)
ANTI JOIN candidates USING (alias, entity)
WHERE alias <> ''
GROUP BY alias, entity;

-- name: alias_hashes
-- reads: candidates, variants
-- makes: rows for Python
-- The keys to count.
SELECT DISTINCT text_hash(fold(alias)) AS hash
FROM (SELECT alias FROM candidates WHERE length(alias) <= $longest UNION SELECT alias FROM variants)
ORDER BY hash;

-- name: wordings
-- reads: occurrences
-- makes: wordings
-- The number of training documents with each wording of each key.
SELECT key, wording, sum(documents)::BIGINT AS documents FROM occurrences GROUP BY key, wording;

-- name: aliases
-- reads: anchors, candidates, wordings
-- makes: aliases
-- The alias table. All counts are of training documents.
WITH seen AS (
    SELECT wording, sum(documents)::BIGINT AS documents FROM wordings GROUP BY wording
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
    FROM (SELECT *, wording_of(alias) AS wording FROM candidates) AS candidates
    LEFT JOIN seen ON seen.wording = candidates.wording
    LEFT JOIN linked ON linked.alias = candidates.alias
    LEFT JOIN seen AS lowered ON lowered.wording = lower(candidates.wording)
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

-- name: edges
-- reads: document_splits, triples
-- makes: edges
-- Each entity's neighbours by training triples. The infobox of a held-out article is one of its links.
WITH known AS (
    SELECT head, tail
    FROM triples
    WHERE split = 'train' AND head <> tail
        AND NOT ($from_infoboxes AND head IN (SELECT id FROM document_splits WHERE split <> 'train'))
),
closest AS (
    SELECT head, tail, count(*) OVER (PARTITION BY head) AS degree
    FROM (FROM known UNION SELECT tail, head FROM known)
    QUALIFY row_number() OVER (PARTITION BY head ORDER BY md5(tail)) <= $neighbours
)
SELECT head AS id, min(degree) AS degree, list_sort(list(tail)) AS neighbours FROM closest GROUP BY head;

-- name: co_mentions
-- reads: gold_spans
-- makes: co_mentions
-- The entities that training documents most often link within a few links of each entity.
WITH numbered AS (
    SELECT document, entity, row_number() OVER (PARTITION BY document ORDER BY start, stop DESC, source, entity) AS place
    FROM gold_spans
    WHERE split = 'train' AND entity IS NOT NULL
),
pairs AS (
    SELECT one.document, one.entity AS head, other.entity AS tail
    FROM (SELECT document, entity, place + unnest(range(1, $window + 1)) AS place FROM numbered) AS one
    JOIN numbered AS other USING (document, place)
    WHERE one.entity <> other.entity
),
closest AS (
    SELECT head, tail, count(*) AS documents
    FROM (FROM pairs UNION SELECT document, tail, head FROM pairs)
    GROUP BY head, tail
    QUALIFY row_number() OVER (PARTITION BY head ORDER BY count(*) DESC, md5(tail)) <= $neighbours
)
SELECT head AS id, list_sort(list({'entity': tail, 'documents': documents})) AS others FROM closest GROUP BY head;

-- name: alias_index
-- reads: aliases, edges, linkable, variants, wordings
-- makes: rows for Python
-- Under each folded key, its aliases' most common candidates, and then the counts of its wordings.
WITH ranked AS (
    SELECT
        fold(alias) AS key, alias AS spelling, entity, kind,
        coalesce(count, 0) AS anchors,
        coalesce(linked_documents, 0) AS linked_documents,
        link_probability,
        coalesce(degree, 0) AS degree,
        only_document,
        row_number() OVER (PARTITION BY alias ORDER BY prior DESC NULLS LAST, kind <> 'name', entity) AS rank
    FROM (FROM aliases UNION ALL BY NAME FROM variants)
    JOIN linkable ON linkable.id = entity
    LEFT JOIN edges ON edges.id = entity
)
SELECT text_hash(key) AS hash, key, documents, * EXCLUDE (key, documents, rank)
FROM (FROM ranked WHERE rank <= $candidates UNION ALL BY NAME SELECT key, wording AS spelling, documents FROM wordings)
ORDER BY hash, key, rank IS NULL, spelling, rank;

-- name: entity_index
-- reads: anchors, co_mentions, documents, edges, entities
-- makes: rows for Python
SELECT
    text_hash(id) AS hash,
    id AS key,
    coalesce(name, id) AS name,
    coalesce(anchors, 0) AS anchors,
    coalesce(degree, 0) AS degree,
    id IN (SELECT id FROM documents WHERE title IS NOT NULL) AS is_article,
    coalesce(neighbours, []) AS neighbours,
    coalesce([other.entity FOR other IN others], []) AS co_mentions,
    coalesce([other.documents FOR other IN others], []) AS co_mention_counts,
    -- A name's qualifier describes it too. The name's own words are in every mention, so they say nothing.
    concat_ws(' ', regexp_extract(name, '\(.*\)$|, .*$'), left(replace(description, name, ''), 300)) AS description
FROM entities
LEFT JOIN (SELECT entity AS id, count(*) AS anchors FROM anchors GROUP BY entity) USING (id)
LEFT JOIN edges USING (id)
LEFT JOIN co_mentions USING (id)
ORDER BY hash, key;

-- name: annotated_share
-- reads: anchors, document_splits
-- makes: rows for Python
-- The share of training documents that have a hyperlink or a given mention.
SELECT (SELECT count(DISTINCT document) FROM anchors) / greatest(count(*), 1) AS share
FROM document_splits
WHERE split = 'train';

-- name: sample
-- reads: document_splits, documents, gold_spans
-- makes: sample
-- Documents of one split, drawn by a hash until they have enough text.
SELECT id, split
FROM (SELECT id, length(text) AS characters FROM documents) JOIN document_splits USING (id)
WHERE split = $split AND (NOT $annotated OR id IN (SELECT document FROM gold_spans WHERE entity IS NOT NULL))
QUALIFY sum(characters) OVER (ORDER BY draw(0, ['linker', id]), id) - characters < $characters;

-- name: best_threshold
-- reads: trials
-- makes: rows for Python
-- F0.5 is 1.25 correct / (0.25 gold + predicted).
SELECT threshold
FROM trials
GROUP BY threshold
HAVING sum(gold) >= $least_gold
ORDER BY sum(correct) / sum(0.25 * gold + correct + wrong) DESC, threshold DESC
LIMIT 1;

-- name: document_rows
-- reads: $among, gold_spans
-- makes: rows for Python
-- How many rows the statement `documents` gives.
SELECT count(*) AS total
FROM (
    SELECT split FROM gold_spans WHERE document IN (SELECT id FROM query_table($among))
    UNION ALL
    SELECT split FROM query_table($among)
)
WHERE list_contains($splits, split);

-- name: documents
-- reads: $among, documents, entities, gold_spans
-- makes: rows for Python
-- A row for each gold span, then one with the document's text and subject. Shards are cut after a row with
-- text, so a document stays with its spans, and no list has to be held in memory.
SELECT document, start, stop, entity, source, split, '' AS text
FROM gold_spans
WHERE list_contains($splits, split) AND document IN (SELECT id FROM query_table($among))
UNION ALL
SELECT documents.id, NULL, NULL, entities.id, NULL, among.split, text
FROM documents
JOIN query_table($among) AS among USING (id)
LEFT JOIN entities ON entities.id = CASE WHEN title IS NOT NULL THEN documents.id END
WHERE list_contains($splits, among.split)
ORDER BY document, start NULLS LAST, stop DESC, source, entity;

-- name: unknown_names
-- reads: name_counts
-- makes: unknown_names
-- The most frequent names that match no alias, with the first three examples in alphabetical order.
WITH frequent AS (
    SELECT name, sum(documents)::BIGINT AS documents, sum(count)::BIGINT AS count
    FROM name_counts
    GROUP BY name
    HAVING sum(count) > 1
    ORDER BY documents DESC, count DESC, name
    LIMIT $limit
),
shown AS (
    SELECT name, min(example, 3) AS examples
    FROM (SELECT DISTINCT name, unnest(examples) AS example FROM name_counts SEMI JOIN frequent USING (name))
    GROUP BY name
)
SELECT name, documents, count, coalesce(examples, []) AS examples
FROM frequent LEFT JOIN shown USING (name)
ORDER BY documents DESC, count DESC, name;

-- name: sources
-- reads: mentions
-- makes: rows for Python
SELECT source, count(*) AS count FROM mentions GROUP BY source ORDER BY source;
