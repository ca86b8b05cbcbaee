SELECT document, {'start': start, 'stop': stop, 'entity': entity} AS mention
FROM mentions SEMI JOIN chosen USING (document)
