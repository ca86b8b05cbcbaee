SELECT
    count(*) AS entities,
    (SELECT count(*) FROM relations) AS relations,
    (SELECT count(*) FROM triples) AS triples,
    (SELECT count(*) FROM negatives) AS negatives,
    count(*) FILTER (name <> id) AS named,
    count(*) FILTER (description <> '') AS described,
    count(*) FILTER (len(aliases) > 0) AS aliased,
    count(*) FILTER (len(types) > 0) AS typed
FROM entities
