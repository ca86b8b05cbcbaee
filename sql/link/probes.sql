-- The strings to count. Lower-case forms show which capitalised aliases are just common words.
SELECT DISTINCT text_hash(form) AS hash
FROM (SELECT DISTINCT unnest([alias, lower(alias)]) AS form FROM senses WHERE length(alias) <= $longest)
ORDER BY hash
