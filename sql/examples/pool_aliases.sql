-- The paper's substitutes: any entity of the type, under any of its names.
WITH typed AS (
    SELECT
        unnest(types) AS type,
        id AS entity,
        -- A title's bracketed qualifier is not part of the name that prose would use.
        list_sort(list_distinct(list_append(aliases, regexp_replace(name, '(.) \([^()]*\)$', '\1')))) AS names
    FROM entities
)
SELECT *, row_number() OVER (ORDER BY type, entity) - 1 AS row
FROM typed
WHERE type IN (SELECT type FROM typed GROUP BY type HAVING count(*) > 1)
