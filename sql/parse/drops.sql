WITH
    unresolved AS (
        SELECT target FROM links WHERE entity IS NULL
        UNION ALL
        SELECT target FROM infobox_links WHERE entity IS NULL
    ),
    dropped(reason, example) AS (
        SELECT 'repeated page or document id', coalesce(given_id, title, origin)
        FROM raw_pages ANTI JOIN pages USING (number)
        UNION ALL
        SELECT 'disambiguation page', title FROM pages WHERE kind = 'disambiguation'
        UNION ALL
        SELECT 'page without prose', title FROM pages WHERE kind = 'empty'
        UNION ALL
        SELECT CASE WHEN is_loop THEN 'redirect loop' ELSE 'redirect that leaves the articles' END, title
        FROM chains WHERE target IS NULL
        UNION ALL
        SELECT
            CASE
                WHEN chains.title IS NULL THEN 'link to a disambiguation page'
                WHEN is_loop THEN 'link into a redirect loop'
                ELSE 'link to a redirect that leaves the articles'
            END,
            unresolved.target
        FROM unresolved LEFT JOIN chains ON chains.title = unresolved.target
        UNION ALL
        SELECT 'id taken by another document (kept under a new id)', coalesce(title, id) FROM kept WHERE NOT wins
        UNION ALL
        SELECT 'second id for one title', title FROM raw_titles ANTI JOIN titles USING (title, entity)
    )
SELECT reason, count(*) AS count, min(example) AS example
FROM dropped
GROUP BY reason
ORDER BY reason
