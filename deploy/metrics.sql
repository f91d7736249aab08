-- Prints pg_amapi's metrics in Prometheus's text format, for the textfile collector of node_exporter.
-- Run it with psql -XAtq -v ON_ERROR_STOP=1. It needs CREATE EXTENSION pg_amapi, and no privilege.

\echo '# HELP pg_amapi_feature_active Whether the feature is in effect'
\echo '# TYPE pg_amapi_feature_active gauge'
select format('pg_amapi_feature_active{feature="%s"} %s', feature, (active is true)::int)
from pg_amapi_features;

\echo '# HELP pg_amapi_feature_hindered Whether it is installed and on, but something keeps it from working'
\echo '# TYPE pg_amapi_feature_hindered gauge'
select format('pg_amapi_feature_hindered{feature="%s"} %s', feature,
    (active is not true and reason !~ 'its setting is|_total is 0|lacks the patch|is not patched')::int)
from pg_amapi_features;

\echo '# HELP pg_amapi_kept_bytes Freed memory that all backends keep now'
\echo '# TYPE pg_amapi_kept_bytes gauge'
select 'pg_amapi_kept_bytes ' || coalesce(sum(value), 0)
from pg_amapi_totals where name = 'keep_memory.kept_bytes';

\echo '# HELP pg_amapi_stats_reset_seconds When the counters last started from 0'
\echo '# TYPE pg_amapi_stats_reset_seconds gauge'
select 'pg_amapi_stats_reset_seconds ' || extract(epoch from stats_reset)
from pg_amapi_totals_info where stats_reset is not null;

\echo '# HELP pg_amapi_events_total A counter of the whole server'
\echo '# TYPE pg_amapi_events_total counter'
select format('pg_amapi_events_total{name="%s"} %s', name, value)
from pg_amapi_totals
where name not in ('keep_memory.kept_bytes', 'fast_lookups.lock_tables', 'share_routines.bytes_leaked');
