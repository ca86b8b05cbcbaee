-- Any relation between the two ends, in either direction, could give the fact away.
SELECT placed.* REPLACE (CASE WHEN split = 'train' AND id IS NOT NULL THEN 'held out' ELSE split END AS split)
FROM placed LEFT JOIN (SELECT DISTINCT id, other FROM held_pairs) ON id = head AND other = tail
