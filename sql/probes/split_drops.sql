SELECT 'training triple between the ends of a held-out fact' AS reason, count(*) AS count, min(head || ' | ' || relation || ' | ' || tail) AS example
FROM placed WHERE split = 'held out'
UNION ALL
SELECT 'description cut where it states a held-out fact', count(*), min(id) FROM cleared_entities WHERE is_cut
