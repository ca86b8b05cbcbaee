-- The documents and their ids. Where several claim one id, the strongest claim wins, and the others fall back
-- on their title or on their place in the source.
WITH
    claims AS (
        SELECT
            number, kind, pages.title, origin,
            coalesce(given_id, known_ids.entity, pages.title, origin) AS claimed,
            row_number() OVER (
                PARTITION BY claimed
                ORDER BY given_id IS NULL, by_redirect NULLS LAST, kind = 'plain', number
            ) = 1 AS wins
        FROM pages LEFT JOIN known_ids ON known_ids.title = pages.normal_title
        WHERE kind IN ('article', 'plain')
    )
SELECT
    number, title, wins,
    kind = 'article' AS is_article,
    CASE
        WHEN wins THEN claimed
        WHEN kind = 'article' AND title NOT IN (SELECT claimed FROM claims) THEN title
        WHEN kind = 'plain' AND origin NOT IN (SELECT claimed FROM claims) THEN origin
        ELSE origin || '#' || number
    END AS id
FROM claims
ORDER BY number
