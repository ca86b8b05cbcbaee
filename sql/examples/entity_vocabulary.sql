-- The entities that a training graph can hold: those that training documents mention, and their neighbours.
WITH mentioned AS (
    SELECT entity AS id, count(*) AS frequency
    FROM mentions JOIN document_splits ON id = document
    WHERE split = 'train'
    GROUP BY entity
),
counted AS (
    FROM mentioned
    UNION ALL
    SELECT tail, frequency FROM triples JOIN mentioned ON id = head WHERE split = 'train'
)
SELECT id, name, sum(frequency)::BIGINT AS frequency, (row_number() OVER (ORDER BY id) - 1)::INTEGER AS number
FROM counted JOIN entities USING (id)
GROUP BY id, name
ORDER BY id
