-- The alias table. All counts are of training documents.
WITH seen AS (
    SELECT alias, sum(documents)::BIGINT AS documents FROM occurrences GROUP BY alias
),
linked AS (
    SELECT alias, count(DISTINCT document) AS documents FROM anchors GROUP BY alias
),
counted AS (
    SELECT
        senses.*,
        -- A name or given alias counts as one anchor and a shortened name as a tenth. Whole numbers sum exactly.
        10 * count + CASE WHEN kind IN ('name', 'alias') THEN 10 WHEN kind = 'anchor' THEN 0 ELSE 1 END AS weight,
        coalesce(greatest(seen.documents, linked.documents), 0) AS documents,
        coalesce(linked.documents, 0) AS linked_documents,
        CASE WHEN senses.alias <> lower(senses.alias) THEN coalesce(lowered.documents, 0) ELSE 0 END
            AS lower_case_documents
    FROM senses
    LEFT JOIN seen ON seen.alias = senses.alias
    LEFT JOIN linked ON linked.alias = senses.alias
    LEFT JOIN seen AS lowered ON lowered.alias = lower(senses.alias)
    WHERE length(senses.alias) <= $longest
)
SELECT
    alias,
    entity,
    count,
    weight::DOUBLE / sum(weight) OVER (PARTITION BY alias) AS prior,
    kind,
    documents,
    linked_documents,
    lower_case_documents,
    (linked_documents + 0.5)::DOUBLE / (documents + 1) AS link_probability
FROM counted
ORDER BY alias, prior DESC, entity
