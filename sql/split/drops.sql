SELECT
    'triple whose two entities fit no one split' AS reason,
    count(*) AS count,
    min(head || ' | ' || relation || ' | ' || tail) AS example
FROM placed
WHERE split IS NULL
