SELECT
    relation, relations.name AS relation_name, relations.number AS relation_number,
    tail, graph_entities.name AS tail_name, graph_entities.number AS tail_number
FROM triples
JOIN relations ON relations.id = relation
JOIN graph_entities ON graph_entities.id = tail
WHERE split = 'train'
ORDER BY head, relation, tail
