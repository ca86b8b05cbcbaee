SELECT * EXCLUDE (split)
FROM trials
WHERE split = $split AND (system <> 'link_probability' OR threshold = $threshold)
ORDER BY document, system
