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
        # A copy of the store may take hours, and has an alert of its own.
        expr: thalweg_ready == 0 unless thalweg_replica_needs_copy == 1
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
  - name: thalweg-replica-set
    rules:
      - alert: ThalwegNoLeader
        expr: thalweg_replica_has_leader == 0
        for: 30s
        labels: { severity: page }
      - alert: ThalwegMemberMissing
        # Every member's view counts, so a change of leader does not start the wait again.
        expr: max by (job, member) (thalweg_replica_member_state{state="unreachable"}) == 1
        for: 5m
        labels: { severity: page }
      - alert: ThalwegMemberLagging
        # On a quiet set, a member whose disk is full or hung has no lag to show.
        expr: >
          (
            max by (job, member) (thalweg_replica_member_lag_entries) > 1000
            or max by (job, member) (thalweg_replica_member_state{state=~"unfit|joining"}) == 1
          )
          unless max by (job, member) (thalweg_replica_member_state{state=~"unreachable|needs-copy"}) == 1
        for: 10m
        labels: { severity: ticket }
      - alert: ThalwegFrequentElections
        # A rolling restart of three members causes at most three.
        expr: increase(thalweg_replica_elections_total[30m]) > 6
        labels: { severity: ticket }
      - alert: ThalwegCopyStuck
        # Either no bytes arrive, or they do and the copy never ends.
        expr: >
          thalweg_replica_needs_copy == 1
          and (
            changes(thalweg_replica_copy_fetched_bytes[5m]) == 0
            or (min_over_time(thalweg_replica_needs_copy[2h]) == 1 and thalweg_replica_needs_copy offset 2h == 1)
          )
        for: 5m
        labels: { severity: page }
  - name: thalweg-following
    rules:
      - alert: ThalwegSourceUnreachable
        expr: thalweg_following_connected == 0
        for: 2m
        labels: { severity: page }
      - alert: ThalwegSourceLag
        # While a snapshot loads, all that has come after it waits.
        expr: thalweg_following_lag_seconds > 60 and thalweg_following_loading == 0
        for: 10m
        labels: { severity: ticket }
      - alert: ThalwegSourceOmissions
        expr: thalweg_following_omitted > 0
        labels: { severity: ticket }
