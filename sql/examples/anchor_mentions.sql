-- In a validation document, an entity that the model has no row for stays as words.
SELECT
    document,
    {
        'start': start, 'stop': stop, 'entity': entity,
        'name': name, 'number': number, 'first': first, 'degree': degree
    } AS mention
FROM (FROM mentions SEMI JOIN chosen USING (document))
JOIN graph_entities ON id = entity
WHERE number >= 0
