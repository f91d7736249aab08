\echo Use "ALTER EXTENSION pg_amapi UPDATE" to load this file. \quit

CREATE FUNCTION pg_amapi_totals_info(OUT stats_reset timestamp with time zone)
AS 'MODULE_PATHNAME', 'pg_amapi_sql_totals_info' LANGUAGE C PARALLEL SAFE;

CREATE VIEW pg_amapi_totals_info AS SELECT * FROM pg_amapi_totals_info();

GRANT SELECT ON pg_amapi_totals_info TO PUBLIC;
