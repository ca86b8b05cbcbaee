-- Each end of a held-out fact, with the other's name and, where the graph has it, id.
SELECT DISTINCT one.id, other.id AS other, lower(CASE WHEN one.is_subject THEN object ELSE subject END) AS other_name
FROM fact_ends AS one
JOIN held_facts USING (number)
LEFT JOIN fact_ends AS other ON other.number = one.number AND other.is_subject <> one.is_subject
