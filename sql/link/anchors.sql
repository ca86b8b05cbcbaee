-- The wording of every hyperlink and given mention in a training document. Cut per document: a join would copy
-- a long article for each of its links.
SELECT
    document,
    unnest(
        list_transform(spans, lambda span: {'alias': trim(text[span.start + 1 : span.stop]), 'entity': span.entity}),
        recursive := true
    )
FROM (
    SELECT document, list({'start': start, 'stop': stop, 'entity': entity}) AS spans
    FROM marked
    WHERE split = 'train' AND entity IS NOT NULL
    GROUP BY document
)
JOIN documents ON id = document
