# Prometheus rules. docs/operations.md says what to do about each.
groups:
  - name: thalweg
    rules:
      - alert: ThalwegDown
        expr: up{job="thalweg"} == 0
        for: 1m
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
      - alert: ThalwegRefusedAccess
        expr: rate(thalweg_errors_total{code=~"WRONGPASS|NOPERM"}[5m]) > 1
        for: 10m
        labels: { severity: ticket }
      - alert: ThalwegMetricsTruncated
        expr: thalweg_metrics_truncated == 1
        for: 30m
        labels: { severity: ticket }
