\echo Use "ALTER EXTENSION pg_amapi UPDATE" to load this file. \quit

CREATE FUNCTION pg_amapi_features(OUT feature text, OUT active boolean, OUT reason text)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_amapi_sql_features' LANGUAGE C PARALLEL RESTRICTED ROWS 10;

CREATE FUNCTION pg_amapi_stats(OUT name text, OUT value bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_amapi_sql_stats' LANGUAGE C PARALLEL RESTRICTED ROWS 20;

CREATE VIEW pg_amapi_features AS SELECT * FROM pg_amapi_features();

CREATE VIEW pg_amapi_stats AS SELECT * FROM pg_amapi_stats();

GRANT SELECT ON pg_amapi_features, pg_amapi_stats TO PUBLIC;
