SELECT objection AS reason, count(*) AS count, min(head || ' | ' || relation || ' | ' || target) AS example
FROM infobox_statements
WHERE objection IS NOT NULL
GROUP BY objection
