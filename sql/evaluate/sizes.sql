-- Upper bounds on an evaluation's size. A graph apart from training's has only its own entities as candidates.
WITH ends AS (SELECT unnest([head, tail]) AS id, split FROM triples WHERE list_contains($splits, split)),
own AS (SELECT DISTINCT id FROM ends WHERE split IN ($split, 'context')),
every AS (SELECT DISTINCT id FROM ends)
SELECT
    (SELECT count(*) FROM triples WHERE split = $split) AS triples,
    (SELECT count(*) FROM triples WHERE split = 'valid') AS valid_triples,
    (SELECT count(*) FROM relations) AS relations,
    (SELECT count(DISTINCT relation) FROM triples WHERE split = $split) AS asked_relations,
    (SELECT count(*) FROM every) AS entities,
    CASE
        WHEN EXISTS (FROM own SEMI JOIN ends ON own.id = ends.id AND ends.split = 'train') THEN (SELECT count(*) FROM every)
        ELSE (SELECT count(*) FROM own)
    END AS candidates,
    (SELECT coalesce(avg(length(name)), 0) FROM entities SEMI JOIN every USING (id)) AS name_characters,
    (SELECT coalesce(avg(length(description)), 0) FROM entities SEMI JOIN every USING (id)) AS description_characters
