SELECT 'alias too long' AS reason, count(DISTINCT alias) AS count, min(alias) AS example
FROM senses
WHERE length(alias) > $longest
UNION ALL
SELECT 'hyperlink names no entity', count(*), min(target)
FROM links
WHERE entity IS NULL
