SELECT head, relation, tail
FROM (SELECT *, row_number() OVER () AS row FROM wikidata_statements) SEMI JOIN triples USING (head, relation, tail)
GROUP BY head, relation, tail
ORDER BY min(row)
LIMIT $limit
