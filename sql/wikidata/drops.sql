WITH dropped(reason, example) AS (
    SELECT coalesce(objection, 'item below graph.min_degree'), id FROM item_verdicts ANTI JOIN kept_items USING (id)
    UNION ALL
    SELECT coalesce(objection, 'statement of an item below graph.min_degree'), head || ' | ' || relation || ' | ' || tail
    FROM statement_verdicts
    WHERE objection IS NOT NULL OR head NOT IN (FROM kept_items) OR tail NOT IN (FROM kept_items)
)
SELECT reason, count(*) AS count, min(example) AS example FROM dropped GROUP BY reason
