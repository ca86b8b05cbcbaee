-- A name that is only the id is read with spaces for its underscores. A missing description falls back on it.
WITH named AS (
    SELECT
        id, numbered.number, name, description,
        CASE WHEN name = id THEN coalesce(nullif(trim(replace(id, '_', ' ')), ''), id) ELSE name END AS spoken
    FROM query_table($numbers) AS numbered JOIN query_table($nodes) USING (id)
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
ORDER BY number
