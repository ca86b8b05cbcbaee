SELECT source, count(*) AS count FROM mentions GROUP BY source ORDER BY source
