SELECT kept.id AS document, infobox, field, value
FROM raw_fields JOIN kept USING (number)
ORDER BY number, position
