SELECT 'types' AS role, document AS id, name AS type FROM infoboxes WHERE name <> ''
