\echo Use "ALTER EXTENSION pg_amapi UPDATE" to load this file. \quit

-- This returns no row to a user who could not see the key's column in pg_stats.
CREATE FUNCTION pg_amapi_key_range(
    index oid, OUT least_key text, OUT greatest_key text, OUT is_empty boolean)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_amapi_sql_key_range' LANGUAGE C STRICT PARALLEL SAFE ROWS 1;

CREATE VIEW pg_amapi_key_ranges AS
SELECT i.indrelid::pg_catalog.regclass AS partition, i.indexrelid::pg_catalog.regclass AS index,
    a.attname AS key_column, r.*
FROM pg_catalog.pg_index AS i
    CROSS JOIN pg_amapi_key_range(i.indexrelid) AS r
    LEFT JOIN pg_catalog.pg_attribute AS a
        ON a.attrelid OPERATOR(pg_catalog.=) i.indrelid AND a.attnum OPERATOR(pg_catalog.=) i.indkey[0];

GRANT SELECT ON pg_amapi_key_ranges TO PUBLIC;
