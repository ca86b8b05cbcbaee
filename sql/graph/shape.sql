WITH first AS (FROM given_triples WHERE row = 1)
SELECT
    count(*) AS rows,
    count(split) AS with_split,
    count(DISTINCT head) AS heads,
    count(DISTINCT relation) AS relations,
    count(DISTINCT tail) AS tails,
    (
        SELECT count(*)
        FROM (SELECT relation FROM stated INTERSECT (SELECT head FROM stated UNION SELECT tail FROM stated))
    ) AS relations_that_are_ends,
    (SELECT head || ' | ' || relation || ' | ' || tail FROM first) AS first,
    (
        SELECT count(*) = 1
        FROM stated, first
        WHERE stated.relation = first.relation
            OR stated.head IN (first.head, first.tail) OR stated.tail IN (first.head, first.tail)
    ) AS first_is_alone
FROM stated
