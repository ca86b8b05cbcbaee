-- An alias never stands in for a missing name, which the null `row` sees to.
SELECT NULL::BIGINT AS row, 'aliases' AS role, id, unnest(aliases) AS alias FROM wikidata_items SEMI JOIN kept_items USING (id)
