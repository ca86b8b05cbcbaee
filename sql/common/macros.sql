-- A number in [0, 1) that depends only on the seed and the parts, which are a list of texts.
-- DuckDB's random() varies with the thread count, and its hash() with the version.
CREATE MACRO draw(seed, parts) AS
    (md5_number_upper(seed::VARCHAR || chr(31) || array_to_string(parts, chr(31))) >> 11) / 9007199254740992.0;
