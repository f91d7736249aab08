# Queries for postgres_exporter: --extend.query-path=exporter-queries.yaml
# They need CREATE EXTENSION pg_amapi in the exporter's database, and no privilege.

pg_amapi_feature:
  master: true
  query: >
    select feature, coalesce(active, false)::int as active,
           coalesce(not active and reason !~ 'its setting is|_total is 0|lacks the patch|is not patched', false)::int as hindered
    from pg_amapi_features
  metrics:
    - feature: {usage: LABEL, description: The feature}
    - active: {usage: GAUGE, description: Whether it is in effect}
    - hindered: {usage: GAUGE, description: Whether it is installed and on but something keeps it from working}

pg_amapi:
  master: true
  query: >
    select coalesce(sum(value) filter (where name = 'keep_memory.kept_bytes'), 0)::float8 as kept_bytes,
           (select extract(epoch from stats_reset)::float8 from pg_amapi_totals_info) as stats_reset_seconds
    from pg_amapi_totals
  metrics:
    - kept_bytes: {usage: GAUGE, description: Freed memory that all backends keep now}
    - stats_reset_seconds: {usage: GAUGE, description: When the counters last started from 0}

pg_amapi_events:
  master: true
  query: >
    select name, value::float8 as total from pg_amapi_totals
    where name not in ('keep_memory.kept_bytes', 'fast_lookups.lock_tables', 'share_routines.bytes_leaked')
  metrics:
    - name: {usage: LABEL, description: The counter}
    - total: {usage: COUNTER, description: Its value for the whole server}
