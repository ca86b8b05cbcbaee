-- The link probability at which the baseline's F1 on validation documents is highest.
SELECT threshold
FROM trials
WHERE split = 'valid' AND system = 'link_probability'
GROUP BY threshold
ORDER BY sum(correct) / greatest(sum(gold + correct + wrong), 1) DESC, threshold
LIMIT 1
