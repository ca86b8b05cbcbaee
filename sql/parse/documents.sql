-- The documents of one shard, whose numbers run from $first to $last.
SELECT id, title, text, lead, is_article
FROM shard_texts JOIN kept USING (number)
WHERE kept.number BETWEEN $first AND $last
ORDER BY number
