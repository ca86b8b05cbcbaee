SELECT
    kept.id AS document, infobox, field,
    coalesce(destinations.target, raw.target) AS target,
    CASE WHEN destinations.title IS NULL THEN raw.target ELSE destinations.entity END AS entity
FROM raw_field_links AS raw
JOIN kept USING (number)
LEFT JOIN destinations ON destinations.title = raw.target
ORDER BY number, position
