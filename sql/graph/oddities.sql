-- Ids that a spreadsheet or a second spelling may have changed. They are kept as they are.
WITH ids AS (SELECT head AS id FROM stated UNION SELECT tail FROM stated),
found AS (
    SELECT 'Ids in quotes, which are kept as part of the id' AS finding, id AS example
    FROM ids WHERE id LIKE '"%"'
    UNION ALL
    SELECT 'Ids with a line break, perhaps from an unclosed quote', replace(left(id, 80), chr(10), ' ')
    FROM ids WHERE contains(id, chr(10))
    UNION ALL
    SELECT 'Ids that look like a spreadsheet''s rounded numbers or errors', id
    FROM ids WHERE regexp_full_match(id, '\d[.,]\d+E\+\d+|#(N/A|REF!|VALUE!|NAME\?)')
    UNION ALL
    SELECT 'Ids that differ only in their Unicode form, and stay apart', min(id)
    FROM ids GROUP BY nfc_normalize(id) HAVING count(*) > 1
    UNION ALL
    SELECT 'Rows of the entities file, none of whose ids is in a triple', id
    FROM given_entities
    WHERE role = 'entities' AND NOT EXISTS (FROM given_entities SEMI JOIN ids USING (id))
)
SELECT finding, count(*) AS count, min(example) AS example FROM found GROUP BY finding ORDER BY finding
