SELECT [id, name] AS cells FROM relations WHERE id IN (SELECT relation FROM source_triples) ORDER BY id
