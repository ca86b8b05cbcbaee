SELECT count(*) AS count FROM chosen
