-- Every (alias, entity), with its training anchors and the strongest way in which the alias names the entity.
WITH pages AS (
    SELECT title, entity, 1 AS strength FROM titles
    UNION ALL
    SELECT title, entity, 2 FROM redirects
    UNION ALL
    SELECT name, id, 1 FROM entities WHERE name = id
),
whole AS (
    SELECT name AS alias, id AS entity, 1 AS strength FROM entities
    UNION ALL
    SELECT unnest(aliases), id, 2 FROM entities
    UNION ALL
    FROM pages
),
-- A wiki capitalises every title, so "Direct action" also stands for "direct action".
lowered AS (
    SELECT lower(title) AS alias, entity, strength FROM pages WHERE title[2:] = lower(title[2:])
),
-- "Mercury (planet)" and "Paris, Texas" without their qualifiers.
short AS (
    SELECT regexp_extract(alias, '^(.+?)(?: ?[(（][^()]*[)）]|, \p{Lu}[^,]*)$', 1) AS alias, entity, 3 AS strength
    FROM (FROM whole UNION ALL FROM lowered)
    WHERE strength = 1
),
-- People are known by a type, or by dates of life at the start of their description.
surnames AS (
    SELECT
        regexp_extract(
            regexp_replace(name, '(,? (Jr|Sr)\.?)?( \([^()]*\))?$', ''),
            '^(?:\p{Lu}[\pL.''’-]* ){1,3}(?:(?:van|von|de|der|da|di) )*(\p{Lu}[\pL''’-]*\p{Ll})$', 1
        ) AS alias,
        id AS entity,
        4 AS strength
    FROM entities
    WHERE regexp_matches(
            array_to_string(types, '|'),
            '(?i)(^|\|)(Q5|human|people|.*\b(person|biography|officeholder|writer|scientist|philosopher|artist|player))($|\|)'
        )
        OR regexp_matches(
            description,
            '^[^()]{3,60}\([^()]*(\bborn\b[^()]*\d{4}|\d{1,2}\D{1,12}\d{4}[^()]*[–—-][^()]*\d{4})'
        )
),
everything AS (
    SELECT *, 0 AS count FROM (FROM whole UNION ALL FROM lowered UNION ALL FROM short UNION ALL FROM surnames)
    UNION ALL
    SELECT alias, entity, 5, 1 FROM anchors
)
SELECT
    alias,
    entity,
    ['name', 'alias', 'short', 'surname', 'anchor'][min(strength)] AS kind,
    sum(count)::BIGINT AS count
FROM everything
WHERE alias <> '' AND entity IN (SELECT id FROM entities)
GROUP BY alias, entity
