-- By subject, so that no fact is given away by another about the same one.
SELECT * FROM probe_facts WHERE draw($seed, ['fact', lower(subject)]) < $share ORDER BY number
