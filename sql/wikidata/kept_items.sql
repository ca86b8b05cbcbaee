-- Degrees are counted once, before any item is left out for its own.
WITH degrees AS (
    SELECT id, count(*) AS degree
    FROM (
        SELECT unnest([head, tail]) AS id
        FROM (SELECT DISTINCT head, relation, tail FROM statement_verdicts WHERE objection IS NULL AND $min_degree > 0)
    )
    GROUP BY id
)
SELECT id FROM item_verdicts LEFT JOIN degrees USING (id) WHERE objection IS NULL AND coalesce(degree, 0) >= $min_degree
