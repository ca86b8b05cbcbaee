-- The share of a capitalised or caseless name's documents that link it: how freely this corpus links.
SELECT coalesce(sum(linked_documents) / nullif(sum(documents), 0), 0)::DOUBLE AS link_rate
FROM (
    SELECT DISTINCT alias, documents, linked_documents
    FROM aliases
    WHERE kind = 'name' AND lower_case_documents = 0 AND NOT regexp_matches(alias, '^[\p{Ll}\d]')
)
