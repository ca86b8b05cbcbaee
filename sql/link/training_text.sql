-- How much training text there is, and how freely it links: the share of a name's documents that link it.
SELECT
    coalesce(sum(linked_documents) / nullif(sum(documents), 0), 0)::DOUBLE AS link_rate,
    (
        SELECT coalesce(sum(length(text)), 0)::BIGINT
        FROM documents JOIN document_splits USING (id)
        WHERE split = 'train'
    ) AS characters
FROM (
    SELECT DISTINCT alias, documents, linked_documents
    FROM aliases
    WHERE kind = 'name' AND lower_case_documents = 0 AND NOT regexp_matches(alias, '^[\p{Ll}\d]')
)
