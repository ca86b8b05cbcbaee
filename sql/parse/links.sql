SELECT
    kept.id AS document, start, stop,
    coalesce(destinations.target, raw_links.target) AS target,
    CASE WHEN destinations.title IS NULL THEN raw_links.target ELSE destinations.entity END AS entity
FROM raw_links
JOIN kept USING (number)
LEFT JOIN destinations ON destinations.title = raw_links.target
ORDER BY number, start
