SELECT head, relation, tail, NULL::VARCHAR AS split FROM infobox_statements WHERE objection IS NULL
