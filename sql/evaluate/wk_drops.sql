SELECT
    'held-out triple whose entities share no sentence' AS reason,
    count(*) AS count,
    min(head || ' | ' || relation || ' | ' || tail) AS example
FROM wk_sentences
WHERE document IS NULL
