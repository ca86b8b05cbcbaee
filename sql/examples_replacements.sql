-- WKLM's examples: mentions and their substitutes.

-- name: typed_mentions
-- reads: chosen, entities, mentions
-- makes: typed_mentions
-- A row for each type that a mention may be replaced within: all of its entity's, or one fixed draw.
WITH found AS (
    SELECT
        document, start, entity,
        trim(text) AS text,
        CASE
            WHEN $one_type AND len(types) > 1
            THEN [types[1 + floor(draw($seed, ['type', document, start::VARCHAR]) * len(types))::INTEGER]]
            ELSE types
        END AS types
    FROM (FROM mentions SEMI JOIN chosen USING (document))
    JOIN entities ON entities.id = entity
)
SELECT document, start, entity, text, unnest(types) AS type FROM found;

-- name: pool_aliases
-- reads: entities
-- makes: pool
-- The paper's substitutes: any entity of the type, under any of its names.
WITH typed AS (
    SELECT
        unnest(types) AS type,
        id AS entity,
        -- A title's bracketed qualifier is not part of the name that prose would use.
        list_sort(list_distinct(list_append(aliases, regexp_replace(name, '(.) \([^()]*\)$', '\1')))) AS names
    FROM entities
)
SELECT *, row_number() OVER (ORDER BY type, entity) - 1 AS row
FROM typed
WHERE type IN (SELECT type FROM typed GROUP BY type HAVING count(*) > 1);

-- name: pool_mentions
-- reads: typed_mentions
-- makes: pool
-- Each mentioned entity of the type is as likely, under a sample of its surface forms in the documents.
WITH worded AS (
    SELECT type, entity, list(text ORDER BY document, start) AS names
    FROM (
        FROM typed_mentions
        QUALIFY row_number() OVER (PARTITION BY type, entity ORDER BY draw(0, [document, start::VARCHAR])) <= 50
    )
    GROUP BY type, entity
)
SELECT *, row_number() OVER (ORDER BY type, entity) - 1 AS row
FROM worded
WHERE type IN (SELECT type FROM worded GROUP BY type HAVING count(*) > 1);

-- name: pool_matched
-- reads: typed_mentions
-- makes: pool
-- Matched substitutes: the documents' own mentions, each as often as it occurs.
SELECT type, entity, [text] AS names, row_number() OVER (ORDER BY type, document, start) - 1 AS row
FROM typed_mentions
WHERE type IN (SELECT type FROM typed_mentions GROUP BY type HAVING min(entity) <> max(entity));

-- name: pooled_mentions
-- reads: chosen, entities, mentions, pool, typed_mentions
-- makes: pooled_mentions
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
LEFT JOIN pooled USING (document, start);

-- name: pool_rows
-- reads: pool
-- makes: rows for Python
SELECT entity, names FROM pool ORDER BY row;
