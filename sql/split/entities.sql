SELECT
    id, name, description, aliases,
    coalesce(changed, types) AS types,
    (row_number() OVER (ORDER BY id) - 1)::INTEGER AS number
FROM source_entities LEFT JOIN changed_types USING (id)
ORDER BY id
