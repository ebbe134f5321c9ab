# Prometheus rules. docs/operations.md says what to do about each.
groups:
  - name: thalweg
    rules:
      - alert: ThalwegDown
        # Service discovery may drop a dead target altogether.
        expr: up{job="thalweg"} == 0 or absent(up{job="thalweg"})
        for: 1m
        labels: { severity: page }
      - alert: ThalwegRestarting
        # Scrapes see a crash loop in one of three ways: uptime falls back, it never grows, or the
        # daemon dies during recovery and never reports one.
        expr: >
          resets(thalweg_uptime_seconds[30m]) >= 3
          or max_over_time(thalweg_uptime_seconds[3m]) < 90
          or changes(up{job="thalweg"}[30m]) >= 6
        for: 5m
        labels: { severity: page }
      - alert: ThalwegNotReady
        expr: thalweg_ready == 0
        for: 1m
        labels: { severity: page }
      - alert: ThalwegDiskFilling
        expr: predict_linear(thalweg_disk_free_bytes[1h], 4 * 3600) < 0
        for: 15m
        labels: { severity: page }
      - alert: ThalwegCheckpointFailing
        expr: thalweg_checkpoint_failing == 1
        for: 2m
        labels: { severity: page }
      - alert: ThalwegSlowSyncs
        expr: rate(thalweg_sync_seconds_sum[5m]) / rate(thalweg_sync_seconds_count[5m]) > 0.05
        for: 10m
        labels: { severity: ticket }
      - alert: ThalwegBacklogGrowing
        expr: thalweg_group_backlog > 10000 and deriv(thalweg_group_backlog[15m]) > 0
        for: 15m
        labels: { severity: ticket }
      - alert: ThalwegStuckEntries
        expr: thalweg_group_oldest_pending_age_seconds > 900
        for: 5m
        labels: { severity: ticket }
      - alert: ThalwegClientsNearLimit
        expr: thalweg_connected_clients / thalweg_max_clients > 0.8
        for: 5m
        labels: { severity: ticket }
      - alert: ThalwegValuesNearLimit
        expr: thalweg_value_bytes / (thalweg_max_value_bytes > 0) > 0.8
        for: 5m
        labels: { severity: ticket }
      - alert: ThalwegRefusedAccess
        # Guesses are slowed to one a second, so their threshold lies well below that.
        expr: >
          rate(thalweg_auth_failures_total[5m]) > 0.2
          or rate(thalweg_errors_total{code="NOPERM"}[5m]) > 1
        for: 10m
        labels: { severity: ticket }
      - alert: ThalwegMetricsTruncated
        expr: thalweg_metrics_truncated == 1
        for: 30m
        labels: { severity: ticket }
