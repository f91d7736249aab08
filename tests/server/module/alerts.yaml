# For `promtool test rules`: each alert fires for its own trouble, and not on a healthy server.
rule_files: [../../../deploy/alerts.yaml]
tests:
  - input_series:
      - {series: 'pg_amapi_feature_hindered{feature="keep_memory"}', values: 0x60 1x60}
      - {series: 'pg_amapi_events_total{name="keep_memory.total_reached"}', values: 0+1x60 60+120x60}
      - {series: 'pg_amapi_events_total{name="keep_memory.pins"}', values: 0+900x120}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 60m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="PgAmapiFeatureHindered"}', value: 1}
          - {labels: '{alertname="PgAmapiMemoryLimitReached"}', value: 1}
