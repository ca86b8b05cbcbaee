-- In the page's order, so that a document's first row is its main infobox.
SELECT kept.id AS document, name
FROM raw_infoboxes JOIN kept USING (number)
GROUP BY number, kept.id, name
ORDER BY number, min(position)
