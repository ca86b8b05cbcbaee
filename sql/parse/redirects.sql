SELECT title, chains.target, entity
FROM chains JOIN destinations USING (title)
WHERE chains.target IS NOT NULL
ORDER BY title
