-- The task `fact_extraction`. $earlier lists the splits that count as known: train, and for the test also valid.

-- name: wanted
-- reads: triples
-- makes: wanted
SELECT head, relation, tail FROM triples WHERE split = $split
EXCEPT
SELECT head, relation, tail FROM triples WHERE list_contains($earlier, split);

-- name: counts
-- reads: readings, wanted
-- makes: rows for Python
SELECT (SELECT count(*) FROM wanted) AS facts, count(*) AS mentioned FROM wanted SEMI JOIN readings USING (head, tail);

-- name: ranked
-- reads: extractions, triples, wanted
-- makes: rows for Python
-- The list that `kgloom extract` would give if the graph had only the earlier splits.
SELECT
    round(raw_confidence * CASE WHEN covered_by < len($earlier) THEN $factor ELSE 1 END, 4) AS confidence,
    wanted.head IS NOT NULL AS is_right
FROM extractions
ANTI JOIN (FROM triples WHERE list_contains($earlier, split)) USING (head, relation, tail)
LEFT JOIN wanted USING (head, relation, tail)
ORDER BY 1 DESC, head, relation, tail;

-- name: guesses
-- reads: covered_readings, entities, triples
-- makes: guesses
-- Two entities that share a sentence get the commonest training relation of their types. `precision` is the share of
-- such pairs that have it.
WITH pairs AS (
    SELECT head, tail, [coalesce(heads.types[1], ''), coalesce(tails.types[1], '')] AS types, min(covered_by) AS covered_by
    FROM covered_readings
    JOIN entities AS heads ON heads.id = head
    JOIN entities AS tails ON tails.id = tail
    WHERE sentences = 0
    GROUP BY ALL
),
sizes AS (SELECT types, count(*) AS pairs FROM pairs GROUP BY types),
commonest AS (
    SELECT types, relation, count(*) AS facts
    FROM pairs JOIN triples USING (head, tail)
    WHERE split = 'train'
    GROUP BY types, relation
    QUALIFY row_number() OVER (PARTITION BY types ORDER BY facts DESC, relation) = 1
)
SELECT head, relation, tail, covered_by, facts / sizes.pairs AS precision
FROM pairs JOIN commonest USING (types) JOIN sizes USING (types);

-- name: baseline
-- reads: guesses, triples, wanted
-- makes: rows for Python
-- Validation facts choose the least `precision`, and whether to leave out covered documents, by Lee and Liu's
-- stand-in for F1 on unlabelled data: the square of the recall over the number listed.
WITH options AS (FROM guesses, (VALUES (false), (true)) AS choice(skips_covered)),
counted AS (
    SELECT skips_covered, precision, count(*) AS listed, count(valid.head) AS hits
    FROM options
    ANTI JOIN (FROM triples WHERE split = 'train') USING (head, relation, tail)
    LEFT JOIN (FROM triples WHERE split = 'valid') AS valid USING (head, relation, tail)
    WHERE covered_by > 0 OR NOT skips_covered
    GROUP BY ALL
),
chosen AS (
    SELECT skips_covered, precision AS least, pow(sum(hits) OVER above, 2) / sum(listed) OVER above AS merit
    FROM counted
    WINDOW above AS (PARTITION BY skips_covered ORDER BY precision DESC)
    ORDER BY merit DESC, skips_covered, precision
    LIMIT 1
)
SELECT count(*) AS listed, count(wanted.head) AS hits
FROM guesses
JOIN chosen ON precision >= least AND (covered_by >= len($earlier) OR NOT skips_covered)
ANTI JOIN (FROM triples WHERE list_contains($earlier, split)) USING (head, relation, tail)
LEFT JOIN wanted USING (head, relation, tail);
