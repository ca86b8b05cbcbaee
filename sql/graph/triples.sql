SELECT DISTINCT head, relation, tail, split FROM stated ORDER BY head, relation, tail, split
