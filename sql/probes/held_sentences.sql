SELECT DISTINCT document, start, stop, text FROM stating ORDER BY document, start
