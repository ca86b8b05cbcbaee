-- Each page or document once: its first occurrence.
SELECT * EXCLUDE (identity)
FROM raw_pages
WHERE number IN (SELECT min(number) FROM raw_pages GROUP BY identity)
