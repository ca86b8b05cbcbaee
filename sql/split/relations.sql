-- Training relations are numbered first, so that their numbers do not depend on held-out triples.
SELECT
    id, name, description,
    (row_number() OVER (
        ORDER BY id NOT IN (SELECT relation FROM triples WHERE split = 'train'), id
    ) - 1)::INTEGER AS number
FROM source_relations
ORDER BY number
