\echo Use "CREATE EXTENSION pg_amapi" to load this file. \quit

-- All of these describe the calling backend, so none may run in a parallel worker.

CREATE FUNCTION pg_amapi_status(
    OUT active boolean, OUT version text, OUT module_version text, OUT detail text)
AS 'MODULE_PATHNAME', 'pg_amapi_sql_status' LANGUAGE C PARALLEL RESTRICTED;

CREATE FUNCTION pg_amapi_memory(
    OUT active boolean, OUT kept_bytes bigint, OUT released_bytes bigint, OUT releases bigint)
AS 'MODULE_PATHNAME', 'pg_amapi_sql_memory' LANGUAGE C PARALLEL RESTRICTED;

CREATE FUNCTION pg_amapi_am(
    am oid, handler oid,
    OUT cached boolean, OUT shared boolean, OUT bytes_leaked bigint,
    OUT fills bigint, OUT invalidations bigint)
AS 'MODULE_PATHNAME', 'pg_amapi_sql_am' LANGUAGE C STRICT PARALLEL RESTRICTED;

CREATE VIEW pg_amapi_status AS SELECT * FROM pg_amapi_status();

CREATE VIEW pg_amapi_memory AS SELECT * FROM pg_amapi_memory();

CREATE VIEW pg_amapi_table AS
SELECT am.amname, am.amhandler AS handler, entry.*
FROM pg_catalog.pg_am AS am, pg_amapi_am(am.oid, am.amhandler::oid) AS entry
WHERE am.amtype = 'i';

GRANT SELECT ON pg_amapi_status, pg_amapi_memory, pg_amapi_table TO PUBLIC;
