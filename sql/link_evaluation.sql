-- The linker's evaluation.

-- name: baseline_threshold
-- reads: all_outcomes
-- makes: rows for Python
-- The link probability at which the baseline's F1 on validation documents is highest.
SELECT threshold
FROM all_outcomes
WHERE split = 'valid' AND system = 'link_probability'
GROUP BY threshold
ORDER BY sum(correct) / greatest(sum(gold + correct + wrong), 1) DESC, threshold
LIMIT 1;

-- name: outcomes
-- reads: all_outcomes
-- makes: linking_outcomes
SELECT * EXCLUDE (split)
FROM all_outcomes
WHERE split = $split AND (system <> 'link_probability' OR threshold = $threshold)
ORDER BY document, system;

-- name: outcome_counts
-- reads: linking_outcomes
-- makes: rows for Python
SELECT gold, correct, wrong, unjudged FROM linking_outcomes WHERE system = $system ORDER BY document;
