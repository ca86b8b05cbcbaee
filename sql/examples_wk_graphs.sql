-- CoLAKE's examples: word-knowledge graphs.

-- name: entity_vocabulary
-- reads: document_splits, entities, mentions, triples
-- makes: entity_vocabulary
-- The entities that a training graph can hold: those that training documents mention, and their neighbours.
WITH mentioned AS (
    SELECT entity AS id, count(*) AS frequency
    FROM mentions JOIN document_splits ON id = document
    WHERE split = 'train'
    GROUP BY entity
),
counted AS (
    FROM mentioned
    UNION ALL
    SELECT tail, frequency FROM triples JOIN mentioned ON id = head WHERE split = 'train'
)
SELECT id, name, sum(frequency)::BIGINT AS frequency, (row_number() OVER (ORDER BY id) - 1)::INTEGER AS number
FROM counted JOIN entities USING (id)
GROUP BY id, name
ORDER BY id;

-- name: relation_vocabulary
-- reads: relations, triples
-- makes: relation_vocabulary
SELECT id, name, number
FROM relations
WHERE id IN (SELECT relation FROM triples WHERE split = 'train')
ORDER BY number;

-- name: graph_entities
-- reads: entities, entity_vocabulary, triples
-- makes: graph_entities
-- Each entity's row in the model's table (-1 if it has none), and where its triples lie in `neighbours`.
WITH degrees AS (SELECT head AS id, count(*) AS degree FROM triples WHERE split = 'train' GROUP BY head),
ranges AS (SELECT *, (sum(degree) OVER (ORDER BY id) - degree)::BIGINT AS first FROM degrees)
SELECT
    id, entities.name,
    coalesce(entity_vocabulary.number, -1) AS number,
    coalesce(first, 0) AS first,
    coalesce(degree, 0) AS degree
FROM entities LEFT JOIN entity_vocabulary USING (id) LEFT JOIN ranges USING (id);

-- name: neighbours
-- reads: graph_entities, relations, triples
-- makes: rows for Python
SELECT
    relation, relations.name AS relation_name, relations.number AS relation_number,
    tail, graph_entities.name AS tail_name, graph_entities.number AS tail_number
FROM triples
JOIN relations ON relations.id = relation
JOIN graph_entities ON graph_entities.id = tail
WHERE split = 'train'
ORDER BY head, relation, tail;

-- name: anchor_mentions
-- reads: chosen, graph_entities, mentions
-- makes: anchor_mentions
-- In a validation document, an entity that the model has no row for stays as words.
SELECT
    document,
    {
        'start': start, 'stop': stop, 'entity': entity,
        'name': name, 'number': number, 'first': first, 'degree': degree
    } AS mention
FROM (FROM mentions SEMI JOIN chosen USING (document))
JOIN graph_entities ON id = entity
WHERE number >= 0;

-- name: any_neighbour
-- reads: anchor_mentions
-- makes: rows for Python
SELECT document FROM anchor_mentions WHERE mention.degree > 0 LIMIT 1;
