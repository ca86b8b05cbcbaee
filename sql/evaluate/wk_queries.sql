-- Each query with its sentence, its other true relations, and the counts that the baselines rank by.
WITH asked AS (FROM wk_sentences WHERE document IS NOT NULL),
numbered AS (SELECT head, tail, number, split FROM triples JOIN relations ON id = relation),
known AS (
    SELECT head, tail, list(DISTINCT number) AS known
    FROM numbered SEMI JOIN asked USING (head, tail)
    GROUP BY head, tail
),
as_head AS (
    SELECT head, list([number, count]) AS head_counts
    FROM (SELECT head, number, count(*) AS count FROM numbered WHERE split = 'train' GROUP BY ALL)
    SEMI JOIN asked USING (head)
    GROUP BY head
),
as_tail AS (
    SELECT tail, list([number, count]) AS tail_counts
    FROM (SELECT tail, number, count(*) AS count FROM numbered WHERE split = 'train' GROUP BY ALL)
    SEMI JOIN asked USING (tail)
    GROUP BY tail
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
    head, relation, tail, document, trained_on, mentions, known, head_counts, tail_counts, text,
    relations.number AS gold
FROM asked
JOIN linked USING (head, relation, tail)
JOIN known USING (head, tail)
JOIN texts USING (document, start)
JOIN relations ON relations.id = relation
LEFT JOIN as_head USING (head)
LEFT JOIN as_tail USING (tail)
ORDER BY head, relation, tail
