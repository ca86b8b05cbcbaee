-- Each query with its sentence, its other true relations, and the counts that the baselines rank by.
WITH asked AS (FROM wk_sentences WHERE document IS NOT NULL),
numbered AS (SELECT head, tail, number, split FROM triples JOIN relations ON id = relation),
known AS (
    SELECT head, tail, list(DISTINCT number) AS known
    FROM numbered SEMI JOIN asked USING (head, tail)
    GROUP BY head, tail
),
-- How often each entity stands on each side of each relation in training.
uses AS (
    SELECT side, id, number, count(*) AS count
    FROM (UNPIVOT (FROM numbered WHERE split = 'train') ON head, tail INTO NAME side VALUE id)
    GROUP BY ALL
),
typed AS (SELECT id, unnest(types) AS type FROM entities),
type_uses AS (SELECT side, type, number, sum(count) AS count FROM uses JOIN typed USING (id) GROUP BY ALL),
ends AS (SELECT 'head' AS side, head AS id FROM asked UNION SELECT 'tail', tail FROM asked),
own AS (SELECT side, id, list([number, count]) AS counts FROM ends JOIN uses USING (side, id) GROUP BY side, id),
by_type AS (
    SELECT side, id, list([number, count]) AS counts
    FROM (
        SELECT side, id, number, sum(count)::BIGINT AS count
        FROM ends JOIN typed USING (id) JOIN type_uses USING (side, type)
        GROUP BY ALL
    )
    GROUP BY side, id
),
-- Cut per document: a join would copy a long article for each of its queries.
texts AS (
    SELECT
        document,
        unnest(
            list_transform(spans, lambda span: {'start': span[1], 'text': text[span[1] + 1 : span[2]]}),
            recursive := true
        )
    FROM (SELECT document, list(DISTINCT [start, stop]) AS spans FROM asked GROUP BY document)
    JOIN documents ON id = document
),
linked AS (
    SELECT
        head, relation, tail,
        list_sort(list({
            'start': mentions.start - asked.start, 'stop': mentions.stop - asked.start, 'entity': entity,
            'name': name, 'number': number, 'first': first, 'degree': degree
        })) AS mentions
    FROM asked
    JOIN mentions ON mentions.document = asked.document
        AND mentions.start >= asked.start AND mentions.stop <= asked.stop
    JOIN graph_entities ON id = entity
    WHERE number >= 0 OR entity IN (head, tail)
    GROUP BY head, relation, tail
)
SELECT
    head, relation, tail, document, trained_on, mentions, known, text,
    relations.number AS gold,
    (SELECT counts FROM own WHERE side = 'head' AND id = head) AS head_counts,
    (SELECT counts FROM own WHERE side = 'tail' AND id = tail) AS tail_counts,
    (SELECT counts FROM by_type WHERE side = 'head' AND id = head) AS head_type_counts,
    (SELECT counts FROM by_type WHERE side = 'tail' AND id = tail) AS tail_type_counts
FROM asked
JOIN linked USING (head, relation, tail)
JOIN known USING (head, tail)
JOIN texts USING (document, start)
JOIN relations ON relations.id = relation
ORDER BY head, relation, tail
