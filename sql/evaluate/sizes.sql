-- Upper bounds on an evaluation's size. `own_entities` are those of the held-out graph.
WITH ends AS (SELECT unnest([head, tail]) AS id, split FROM triples WHERE list_contains($splits, split)),
own AS (SELECT DISTINCT id FROM ends WHERE split IN ($split, 'context')),
every AS (SELECT DISTINCT id FROM ends)
SELECT
    (SELECT count(*) FROM triples WHERE split = $split) AS triples,
    (SELECT count(*) FROM triples WHERE split = 'valid') AS valid_triples,
    (SELECT count(*) FROM relations) AS relations,
    (SELECT count(DISTINCT relation) FROM triples WHERE split = $split) AS asked_relations,
    (SELECT count(*) FROM every) AS entities,
    (SELECT count(DISTINCT (relation, head)) + count(DISTINCT (relation, tail)) FROM triples WHERE split = 'train') AS targets,
    (SELECT count(*) FROM own) AS own_entities,
    EXISTS (FROM own SEMI JOIN ends ON own.id = ends.id AND ends.split = 'train') AS meets_training,
    EXISTS (FROM ends WHERE split = 'context') AS has_context,
    (SELECT coalesce(avg(length(name)), 0) FROM entities SEMI JOIN every USING (id)) AS name_characters,
    (SELECT coalesce(avg(length(description)), 0) FROM entities SEMI JOIN every USING (id)) AS description_characters
