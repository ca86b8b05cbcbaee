-- How often each queried string is a real mention in the training documents, and how often it would be
-- drawn as a substitute there.
WITH sizes AS (SELECT type, count(*) AS size FROM pool GROUP BY type),
shares AS (
    SELECT type, text, 1 / count(*) OVER (PARTITION BY document, start) AS share
    FROM typed_mentions SEMI JOIN sizes USING (type)
),
demand AS (SELECT type, sum(share::DECIMAL(18, 9)) AS draws FROM shares GROUP BY type),
real AS (SELECT text, sum(share::DECIMAL(18, 9)) AS real FROM shares GROUP BY text),
drawn AS (
    -- Decimals, because a sum of floats would depend on the order of the threads.
    SELECT text, sum(share::DECIMAL(28, 12)) AS drawn
    FROM (
        SELECT unnest(names) AS text, draws / size / len(names) AS share
        FROM pool JOIN demand USING (type) JOIN sizes USING (type)
    )
    GROUP BY text
)
SELECT coalesce(real, 0)::DOUBLE AS real, coalesce(drawn, 0)::DOUBLE AS drawn
FROM queries
LEFT JOIN real ON real.text = mention
LEFT JOIN drawn ON drawn.text = mention
ORDER BY document, passage, pair, replaced
