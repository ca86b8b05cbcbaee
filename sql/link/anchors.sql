-- The wording of every hyperlink and given mention in a training document.
SELECT document, trim(substring(text, start + 1, stop - start)) AS alias, entity
FROM marked
JOIN documents ON documents.id = marked.document
WHERE marked.split = 'train' AND entity IS NOT NULL
