WITH ranges AS (SELECT type, min(row) AS first, count(*) AS size FROM pool GROUP BY type),
pooled AS (
    SELECT document, start, list_sort(list({'type': type, 'first': first, 'size': size})) AS pools
    FROM typed_mentions JOIN ranges USING (type)
    GROUP BY document, start
)
SELECT
    document,
    {'start': start, 'stop': stop, 'entity': entity, 'name': name, 'source': source, 'pools': pools} AS mention
FROM (FROM mentions SEMI JOIN chosen USING (document))
JOIN entities ON entities.id = entity
LEFT JOIN pooled USING (document, start)
