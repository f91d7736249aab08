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

-- The rest describe the whole server.

CREATE FUNCTION pg_amapi_backend(
    pid integer, OUT kept_bytes bigint, OUT page_faults bigint, OUT setting_too_small boolean)
AS 'MODULE_PATHNAME', 'pg_amapi_sql_backend' LANGUAGE C STRICT PARALLEL SAFE;

CREATE FUNCTION pg_amapi_totals(OUT name text, OUT value bigint)
RETURNS SETOF record
AS 'MODULE_PATHNAME', 'pg_amapi_sql_totals' LANGUAGE C PARALLEL SAFE ROWS 20;

CREATE FUNCTION pg_amapi_reset_totals() RETURNS void
AS 'MODULE_PATHNAME', 'pg_amapi_sql_reset_totals' LANGUAGE C;

CREATE VIEW pg_amapi_backends AS
SELECT activity.pid, backend.*
FROM pg_catalog.pg_stat_get_activity(NULL) AS activity, pg_amapi_backend(activity.pid) AS backend;

CREATE VIEW pg_amapi_totals AS SELECT * FROM pg_amapi_totals();

GRANT SELECT ON pg_amapi_backends, pg_amapi_totals TO PUBLIC;
REVOKE EXECUTE ON FUNCTION pg_amapi_reset_totals() FROM PUBLIC;
