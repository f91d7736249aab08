# Prometheus rules for the metrics of metrics.sql.
groups:
  - name: pg_amapi
    rules:
      - alert: PgAmapiFeatureHindered
        expr: pg_amapi_feature_hindered == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.feature }} is on but does nothing. pg_amapi_features says why."

      - alert: PgAmapiMemoryLimitReached
        expr: rate(pg_amapi_events_total{name=~"keep_memory.(too_small|total_reached)"}[10m]) > 0.5
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Busy backends take page faults ({{ $labels.name }}). Consider a higher limit."

