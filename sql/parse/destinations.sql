-- Where a link to a title leads. A title that is not listed is an absent page, and its own id.
WITH
    ends AS (
        SELECT title, arg_min_null(entity, precedence) AS entity
        FROM (
            SELECT title, NULL AS entity, 1 AS precedence FROM pages WHERE kind = 'disambiguation'
            UNION ALL
            SELECT title, id, 2 FROM kept WHERE is_article
            UNION ALL
            SELECT title, entity, 3 FROM known_ids
        )
        GROUP BY title
    )
SELECT title, title AS target, entity FROM ends
UNION ALL
SELECT
    chains.title,
    coalesce(chains.target, chains.title),
    CASE WHEN ends.title IS NULL THEN chains.target ELSE ends.entity END
FROM chains LEFT JOIN ends ON ends.title = chains.target
