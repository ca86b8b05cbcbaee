SELECT document AS id, name AS type FROM infoboxes WHERE name <> ''
