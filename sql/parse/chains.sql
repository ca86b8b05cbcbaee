-- Where each redirect ends. `target` is NULL for a loop, and for a chain that leaves the articles.
WITH RECURSIVE
    steps AS (
        SELECT title, target FROM pages WHERE kind = 'redirect'
        UNION ALL
        SELECT sql_page.value, sql_redirect.value
        FROM sql_page JOIN sql_redirect USING (page) ANTI JOIN pages ON pages.title = sql_page.value
    ),
    walk AS (
        SELECT title, target, 1 AS hops FROM steps
        UNION ALL
        SELECT walk.title, steps.target, hops + 1
        FROM walk JOIN steps ON steps.title = walk.target
        WHERE hops <= $max_hops
    )
SELECT
    title,
    max(hops) > $max_hops AS is_loop,
    CASE WHEN NOT is_loop THEN arg_max_null(target, hops) END AS target
FROM walk
GROUP BY title
