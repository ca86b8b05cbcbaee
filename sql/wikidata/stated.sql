SELECT head, relation, tail, NULL::VARCHAR AS split, true AS is_true
FROM statement_verdicts
WHERE objection IS NULL AND head IN (FROM kept_items) AND tail IN (FROM kept_items)
