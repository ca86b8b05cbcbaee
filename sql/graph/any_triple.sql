SELECT head FROM triples LIMIT 1
