-- The extractor's examples: the graph as it reads it, and a sample of the corpus's passages.

-- name: node_numbers
-- reads: $nodes
-- makes: node_numbers
SELECT id, number FROM query_table($nodes);

-- name: entities
-- reads: entities, entities_names, given_entities
-- makes: extractor_entities
-- `type` is the rank of the entity's commonest given type, or 0.
WITH typed AS (SELECT id, unnest(types) AS name FROM given_entities),
ranked AS (
    SELECT name, row_number() OVER (ORDER BY count(*) DESC, name) AS type FROM typed GROUP BY name QUALIFY type <= $types
),
best AS (SELECT id, min(type) AS type FROM typed JOIN ranked USING (name) GROUP BY id)
SELECT id, readable_name AS name, coalesce(type, 0)::INTEGER AS type
FROM entities
JOIN entities_names USING (id)
LEFT JOIN best USING (id)
ORDER BY number;

-- name: relations
-- reads: relations, relations_names
-- makes: extractor_relations
SELECT id, readable_name AS name FROM relations JOIN relations_names USING (id) ORDER BY number;

-- name: facts
-- reads: entities, relations, triples
-- makes: extractor_facts, extractor_valid_facts
SELECT heads.number::BIGINT AS head, relations.number::BIGINT AS relation, tails.number::BIGINT AS tail
FROM triples
JOIN entities AS heads ON heads.id = triples.head
JOIN relations ON relations.id = triples.relation
JOIN entities AS tails ON tails.id = triples.tail
WHERE split = $split
ORDER BY ALL;

-- name: numeric_entities
-- reads: entities, triples
-- makes: rows for Python
-- The entities that may be numbers or dates. Of several with one value, the first is preferred.
SELECT id, name, id IN (SELECT tail FROM triples WHERE split = 'train') AS is_tail
FROM entities
WHERE regexp_matches(id, '^([-−]?\d|\pL+\.?[ _]\d)')
ORDER BY is_tail DESC, length(id), id;

-- name: documents
-- reads: $among, documents, mentions, sentences
-- makes: rows for Python
WITH chosen AS (SELECT id AS document FROM query_table($among)),
cut AS (
    SELECT document, list_sort(list(start)) AS starts FROM sentences SEMI JOIN chosen USING (document) GROUP BY document
),
linked AS (
    SELECT document, list_sort(list({'start': start, 'stop': stop, 'entity': entity})) AS mentions
    FROM mentions SEMI JOIN chosen USING (document)
    GROUP BY document
)
SELECT id, text, coalesce(starts, []) AS sentence_starts, coalesce(mentions, []) AS mentions
FROM documents
JOIN chosen ON chosen.document = id
LEFT JOIN cut USING (document)
LEFT JOIN linked USING (document)
ORDER BY id;

-- name: sampled
-- reads: all_passages, triples
-- makes: sampled
-- Whole documents in a seeded order, up to $tokens of those that mention a training fact, and as many of the rest.
WITH named AS (
    SELECT DISTINCT document, passage, unnest(list_transform(mentions, lambda one: one.entity)) AS entity
    FROM all_passages
),
labelled AS (
    SELECT heads.document
    FROM named AS heads
    JOIN triples ON split = 'train' AND head = heads.entity AND head <> tail
    SEMI JOIN named AS tails ON (tails.document, tails.passage, tails.entity) = (heads.document, heads.passage, tail)
),
sized AS (
    SELECT document, sum(length) AS tokens, document IN (FROM labelled) AS is_labelled FROM all_passages GROUP BY document
)
SELECT document, is_labelled
FROM sized
QUALIFY sum(tokens) OVER (PARTITION BY is_labelled ORDER BY draw($seed, ['extractor', document]), document) - tokens < $tokens;

-- name: passages
-- reads: all_passages, sampled
-- makes: linked_passages, unlabelled_passages
SELECT (row_number() OVER (ORDER BY document, passage) - 1)::INTEGER AS number, all_passages.*
FROM all_passages JOIN sampled USING (document)
WHERE is_labelled = $is_labelled
ORDER BY document, passage;

-- name: drops
-- reads: all_passages, sampled
-- makes: rows for the manifest's drops
SELECT 'document past training_tokens, which is read but not trained on' AS reason, count(DISTINCT document) AS count,
    min(document) AS example
FROM all_passages ANTI JOIN sampled USING (document);
