-- A description loses the sentences that name the other end, and an entity such a type.
WITH others AS (SELECT id, list(DISTINCT other) AS ids, list(DISTINCT other_name) AS names FROM held_pairs GROUP BY id),
cut AS (
    SELECT
        given.*, ids, names,
        trim(array_to_string(list_filter(
            regexp_extract_all(description, '(?s).*?(?:[.!?]\s+|$)'), lambda sentence: NOT names_any(sentence, names)
        ), '')) AS rest
    FROM source_entities AS given JOIN others USING (id)
)
SELECT *, false AS is_cut FROM source_entities ANTI JOIN others USING (id)
UNION ALL BY NAME
SELECT
    id, name, aliases,
    list_filter(types, lambda type: NOT list_contains(ids, type)) AS types,
    names_any(cut.description, names) AS is_cut,
    CASE WHEN NOT is_cut THEN cut.description WHEN names_any(rest, names) THEN '' ELSE coalesce(rest, '') END AS description
FROM cut
