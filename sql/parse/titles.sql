-- Of two rows for one title, the first counts.
SELECT title, arg_min(entity, (position, entity)) AS entity
FROM raw_titles
GROUP BY title
ORDER BY title
