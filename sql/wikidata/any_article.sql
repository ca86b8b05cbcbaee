SELECT id FROM documents SEMI JOIN sitelinks ON entity = id LIMIT 1
