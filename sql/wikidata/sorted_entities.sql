FROM unsorted_entities ORDER BY id
