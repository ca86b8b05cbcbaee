-- The id that the titles file gives a title: on its own row, else on the row of a redirect to it.
SELECT coalesce(chains.target, titles.title) AS title, titles.entity, chains.title IS NOT NULL AS by_redirect
FROM titles LEFT JOIN chains USING (title)
WHERE chains.title IS NULL OR chains.target IS NOT NULL
QUALIFY row_number() OVER (
    PARTITION BY coalesce(chains.target, titles.title) ORDER BY by_redirect, titles.title
) = 1
