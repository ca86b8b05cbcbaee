-- Each alias's most common senses, in the order in which the linker searches them.
SELECT text_hash(alias) AS hash, alias AS key, * EXCLUDE (alias)
FROM aliases
QUALIFY row_number() OVER (PARTITION BY alias ORDER BY prior DESC, kind <> 'name', entity) <= $senses
ORDER BY hash, key, prior DESC, kind <> 'name', entity
