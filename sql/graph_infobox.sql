-- A graph from a corpus's infoboxes.

-- name: statements
-- reads: infobox_links
-- makes: infobox_statements
-- Each infobox link, with the reason why it states no fact, if there is one.
WITH named AS (
    SELECT
        document AS head,
        -- `Birth place`, `birth_place` and `birth_place2` are one relation.
        trim(regexp_replace(regexp_replace(lower(field), '\d+', '', 'g'), '[\s_-]+', '_', 'g'), '_') AS relation,
        entity AS tail,
        target
    FROM infobox_links
)
SELECT
    *,
    CASE
        WHEN tail IS NULL THEN 'infobox link to a disambiguation page or a redirect loop'
        WHEN tail = head THEN 'infobox link to its own article'
        WHEN relation = '' THEN 'infobox link in an unnamed field'
        WHEN regexp_matches(
            relation, '(^|_)(image|img|caption|alt|map|logo|legend|footnotes?|notes?|ref|label|blank)(_|$)'
        ) AND relation NOT IN ('label', 'record_label') THEN 'infobox link in a caption, label or note'
    END AS rejection_reason
FROM named;

-- name: drops
-- reads: infobox_statements
-- makes: rows for the manifest's drops
SELECT rejection_reason AS reason, count(*) AS count, min(head || ' | ' || relation || ' | ' || target) AS example
FROM infobox_statements
WHERE rejection_reason IS NOT NULL
GROUP BY rejection_reason;

-- name: triples
-- reads: infobox_statements
-- makes: stated
SELECT head, relation, tail, NULL::VARCHAR AS split, true AS is_true FROM infobox_statements WHERE rejection_reason IS NULL;

-- name: types
-- reads: infoboxes
-- makes: given_types
SELECT 'types' AS role, document AS id, name AS type FROM infoboxes WHERE name <> '';
