SELECT count(*) AS count FROM pages WHERE kind IN ('article', 'plain')
