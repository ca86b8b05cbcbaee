SELECT head, relation, tail, NULL::VARCHAR AS split, true AS is_true FROM infobox_statements WHERE objection IS NULL
