SELECT id, name, number FROM relations ORDER BY number
