SELECT text, mentions FROM replacements
WHERE replica = 0 AND list_bool_or([mention.replaced FOR mention IN mentions])
ORDER BY abs(length(text) - 250), document, passage
LIMIT 1
