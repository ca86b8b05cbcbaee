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
ORDER BY hash, key
