# Prometheus rules. docs/reference/monitoring.md says what to do about each.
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
      - alert: ThalwegDamagedFiles
        expr: thalweg_scrub_damaged_files > 0
        for: 5m
        labels: { severity: page }
      - alert: ThalwegDamageMended
        # The count is stored, and reads 0 for a moment after a start, which increase() would take
        # for a reset.
        expr: >
          thalweg_scrub_findings_total > max_over_time(thalweg_scrub_findings_total[1d] offset 15m)
          unless thalweg_scrub_damaged_files > 0
        labels: { severity: ticket }
      - alert: ThalwegScrubSlow
        expr: thalweg_scrub_running_seconds > 14 * 86400
        labels: { severity: ticket }
      - alert: ThalwegSlowSyncs
        expr: rate(thalweg_sync_seconds_sum[5m]) / rate(thalweg_sync_seconds_count[5m]) > 0.05
        for: 10m
        labels: { severity: ticket }
      - alert: ThalwegSlowCommits
        expr: histogram_quantile(0.99, rate(thalweg_commit_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: ticket }
      - alert: ThalwegSlowCommands
        # On an idle daemon, one backup would be the whole percentile.
        expr: >
          histogram_quantile(0.99, sum without (command) (rate(thalweg_command_duration_seconds_bucket[5m]))) > 0.05
          and sum without (command) (rate(thalweg_command_duration_seconds_count[5m])) > 1
        for: 10m
        labels: { severity: ticket }
      - alert: ThalwegMemoryNearLimit
        expr: thalweg_memory_used_bytes / thalweg_memory_limit_bytes > 0.9
        for: 5m
        labels: { severity: page }
      - alert: ThalwegBackupOld
        # A daemon that restarts forgets a backup that was moved away, so this looks back. In a
        # replica set, a backup on any member will do.
        expr: >
          time() - (
            max_over_time(thalweg_last_backup_timestamp_seconds[26h])
              and thalweg_backups_enabled == 1
              unless on (job, instance) thalweg_replica_role
            or max without (instance, pod) (
              max_over_time(thalweg_last_backup_timestamp_seconds[26h])
                and on (job, instance) last_over_time(thalweg_replica_role{role="leader"}[26h])
            ) and max without (instance, pod) (thalweg_backups_enabled and on (job, instance) thalweg_replica_role) == 1
          ) > 26 * 3600
        for: 1h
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
  - name: thalweg-streams
    rules:
      # Every member of a replica set has every group, and one that is cut off has stale figures.
      # So a `store:` series is a standalone daemon's own, or the leader's without its instance. Each
      # looks two minutes back, so that an election or a restart does not interrupt it.
      - record: thalweg:member_leads
        expr: max_over_time(thalweg_replica_role{role="leader"}[2m])
      - record: store:thalweg_metrics_truncated
        expr: >
          last_over_time(thalweg_metrics_truncated[2m])
            unless on (job, instance) thalweg:member_leads
          or max without (instance, pod) (
            last_over_time(thalweg_metrics_truncated[2m])
              and on (job, instance) thalweg:member_leads == 1
          )
      - record: store:thalweg_group_backlog
        expr: >
          last_over_time(thalweg_group_backlog[2m])
            unless on (job, instance) thalweg:member_leads
          or max without (instance, pod) (
            last_over_time(thalweg_group_backlog[2m])
              and on (job, instance) thalweg:member_leads == 1
          )
      - record: store:thalweg_group_oldest_undelivered_age_seconds
        expr: >
          last_over_time(thalweg_group_oldest_undelivered_age_seconds[2m])
            unless on (job, instance) thalweg:member_leads
          or max without (instance, pod) (
            last_over_time(thalweg_group_oldest_undelivered_age_seconds[2m])
              and on (job, instance) thalweg:member_leads == 1
          )
      - record: store:thalweg_group_oldest_unacked_age_seconds
        expr: >
          last_over_time(thalweg_group_oldest_unacked_age_seconds[2m])
            unless on (job, instance) thalweg:member_leads
          or max without (instance, pod) (
            last_over_time(thalweg_group_oldest_unacked_age_seconds[2m])
              and on (job, instance) thalweg:member_leads == 1
          )
      - record: store:thalweg_group_oldest_pending_age_seconds
        expr: >
          last_over_time(thalweg_group_oldest_pending_age_seconds[2m])
            unless on (job, instance) thalweg:member_leads
          or max without (instance, pod) (
            last_over_time(thalweg_group_oldest_pending_age_seconds[2m])
              and on (job, instance) thalweg:member_leads == 1
          )
      - record: store:thalweg_group_removed_undelivered_total
        expr: >
          last_over_time(thalweg_group_removed_undelivered_total[2m])
            unless on (job, instance) thalweg:member_leads
          or max without (instance, pod) (
            last_over_time(thalweg_group_removed_undelivered_total[2m])
              and on (job, instance) thalweg:member_leads == 1
          )
      - record: store:thalweg_group_dead_letters_total
        expr: >
          last_over_time(thalweg_group_dead_letters_total[2m])
            unless on (job, instance) thalweg:member_leads
          or max without (instance, pod) (
            last_over_time(thalweg_group_dead_letters_total[2m])
              and on (job, instance) thalweg:member_leads == 1
          )
      - alert: ThalwegEntriesLost
        # The count is stored, so increase() would take a restored backup for a loss, and miss one
        # during an outage. This fires if the count has risen within 15 minutes, or since it was
        # last seen before that, or if the group is new and has lost entries already.
        expr: >
          store:thalweg_group_removed_undelivered_total
            > min_over_time(store:thalweg_group_removed_undelivered_total[15m])
          or store:thalweg_group_removed_undelivered_total
            > last_over_time(store:thalweg_group_removed_undelivered_total[1d] offset 15m)
          or store:thalweg_group_removed_undelivered_total > 0
            unless last_over_time(store:thalweg_group_removed_undelivered_total[1d] offset 15m)
            and ignoring (db, stream, group) last_over_time(store:thalweg_metrics_truncated[1d] offset 15m) == 0
        labels: { severity: page }
      - alert: ThalwegDeadLetters
        expr: >
          store:thalweg_group_dead_letters_total
            > min_over_time(store:thalweg_group_dead_letters_total[15m])
          or store:thalweg_group_dead_letters_total
            > last_over_time(store:thalweg_group_dead_letters_total[1d] offset 15m)
          or store:thalweg_group_dead_letters_total > 0
            unless last_over_time(store:thalweg_group_dead_letters_total[1d] offset 15m)
            and ignoring (db, stream, group) last_over_time(store:thalweg_metrics_truncated[1d] offset 15m) == 0
        labels: { severity: ticket }
      - alert: ThalwegStuckEntries
        # A group that works through old entries has old ones pending, but they get younger.
        expr: >
          (store:thalweg_group_oldest_unacked_age_seconds > 900 or store:thalweg_group_oldest_pending_age_seconds > 900)
          unless delta(store:thalweg_group_oldest_unacked_age_seconds[5m]) < 0
        for: 5m
        labels: { severity: ticket }
      - alert: ThalwegBacklogOld
        expr: >
          store:thalweg_group_oldest_undelivered_age_seconds > 900
          unless delta(store:thalweg_group_oldest_undelivered_age_seconds[5m]) < 0
        for: 5m
        labels: { severity: ticket }
      - alert: ThalwegBacklogGrowing
        expr: store:thalweg_group_backlog > 10000 and deriv(store:thalweg_group_backlog[15m]) > 0
        for: 15m
        labels: { severity: ticket }
      - alert: ThalwegNoDeliveries
        # A Redis that is followed does not tell of reads with NOACK.
        expr: >
          rate(thalweg_group_deliveries_total[5m]) == 0 and thalweg_group_backlog > 0
          and ignoring (group) rate(thalweg_stream_appends_total[5m]) > 0
          unless on (job, instance) thalweg_following_info
          unless on (job, instance) thalweg_replica_role{role="leader"} == 0
        for: 5m
        labels: { severity: ticket }
      - alert: ThalwegNoAcks
        expr: >
          rate(thalweg_group_acks_total[5m]) == 0 and thalweg_group_pending > 0
          and rate(thalweg_group_deliveries_total[5m]) > 0
          unless on (job, instance) thalweg_replica_role{role="leader"} == 0
        for: 5m
        labels: { severity: ticket }
      - alert: ThalwegManyRedeliveries
        expr: >
          rate(thalweg_group_redeliveries_total[5m]) > 0.1
          and rate(thalweg_group_redeliveries_total[5m]) > rate(thalweg_group_deliveries_total[5m]) / 2
          unless on (job, instance) thalweg_replica_role{role="leader"} == 0
        for: 10m
        labels: { severity: ticket }
      - alert: ThalwegMetricsTruncated
        expr: store:thalweg_metrics_truncated == 1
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
        expr: increase(thalweg_replica_leader_changes_total[30m]) > 6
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
