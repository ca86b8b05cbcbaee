SELECT
    number, subject, object,
    coalesce(list(id ORDER BY id) FILTER (is_subject), []) AS subject_ids,
    coalesce(list(id ORDER BY id) FILTER (NOT is_subject), []) AS object_ids
FROM query_table($facts) LEFT JOIN fact_ends USING (number)
GROUP BY number, subject, object
ORDER BY number
