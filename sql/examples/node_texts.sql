-- A name that is only the id is read as words: a URI's last part, with spaces for underscores, and for a
-- relation also at the capitals of camelCase. A missing description falls back on the name.
WITH shortened AS (
    SELECT
        id, numbered.number, name, description,
        nullif(regexp_extract(id, '^\w+://.*[/#]([^/#]+)/?$', 1), '') AS last_part,
        replace(coalesce(try(url_decode(last_part)), last_part, id), '_', ' ') AS words
    FROM query_table($numbers) AS numbered JOIN query_table($nodes) USING (id)
),
named AS (
    SELECT *, CASE
        WHEN name NOT IN (id, trim(replace(id, '_', ' '))) OR trim(words) = '' THEN name
        WHEN $nodes = 'relations' THEN trim(regexp_replace(words, '(\p{Ll})(\p{Lu})', '\1 \2', 'g'))
        ELSE trim(words)
    END AS spoken
    FROM shortened
)
SELECT
    id, name, spoken,
    left(CASE
        WHEN $text IS NULL THEN ''
        WHEN $text = 'name' OR description = '' THEN spoken
        WHEN $text = 'description' OR starts_with(description || ' ', spoken || ' ') THEN description
        ELSE spoken || ', ' || description
    END, $characters) AS text
FROM named
WHERE number >= $first
ORDER BY number
