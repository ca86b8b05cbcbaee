-- The ids of titles: from a titles file, else the SQL dumps, else Wikidata's sitelinks.
SELECT position, title, entity FROM listed_titles
UNION ALL
SELECT (1::BIGINT << 40) + page, sql_page.value, sql_page_props.value FROM sql_page JOIN sql_page_props USING (page)
UNION ALL
SELECT 1::BIGINT << 41, title, entity FROM sitelinks
