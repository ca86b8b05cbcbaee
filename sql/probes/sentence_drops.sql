SELECT 'training sentence that states a held-out fact' AS reason, count(*) AS count, min(text) AS example FROM held_sentences
