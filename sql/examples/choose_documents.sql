SELECT id AS document FROM document_splits WHERE split = $split ORDER BY draw($seed, ['order', id]), id LIMIT $limit
