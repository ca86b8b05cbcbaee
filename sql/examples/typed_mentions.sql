-- A row for each type that a mention may be replaced within: all of its entity's, or one drawn for good.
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
SELECT document, start, entity, text, unnest(types) AS type FROM found
