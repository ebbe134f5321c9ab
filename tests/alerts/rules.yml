# For `promtool test rules`: each shipped alert stays quiet in health, and fires on its fault.
rule_files: [../../docs/deploy/alerts.yml]
evaluation_interval: 15s
tests:
  - name: the daemon stops
    interval: 1m
    input_series:
      - series: up{job="thalweg",instance="a"}
        values: 1x10 0x10
    alert_rule_test:
      - { alertname: ThalwegDown, eval_time: 10m, exp_alerts: [] }
      - alertname: ThalwegDown
        eval_time: 13m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]
      - { alertname: ThalwegRestarting, eval_time: 20m, exp_alerts: [] }

  - name: the target disappears
    interval: 1m
    input_series:
      - series: up{job="thalweg",instance="a"}
        values: 1x5 stale
    alert_rule_test:
      - { alertname: ThalwegDown, eval_time: 5m, exp_alerts: [] }
      - alertname: ThalwegDown
        eval_time: 8m
        exp_alerts: [exp_labels: { job: thalweg, severity: page }]

  - name: it exits every 45 seconds and is restarted between two scrapes
    interval: 15s
    input_series:
      - series: up{job="thalweg",instance="a"}
        values: 1x60
      - series: thalweg_uptime_seconds{job="thalweg",instance="a"}
        values: >-
          10 25 40 10 25 40 10 25 40 10 25 40 10 25 40 10 25 40
          10 25 40 10 25 40 10 25 40 10 25 40 10 25 40 10 25 40
          10 25 40 10 25 40 10 25 40 10 25 40 10 25 40 10 25 40
    alert_rule_test:
      - { alertname: ThalwegDown, eval_time: 8m, exp_alerts: [] }
      - alertname: ThalwegRestarting
        eval_time: 6m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]

  - name: every scrape meets the same point of the loop
    interval: 45s
    input_series:
      - series: up{job="thalweg",instance="a"}
        values: 1x20
      - series: thalweg_uptime_seconds{job="thalweg",instance="a"}
        values: 20x20
    alert_rule_test:
      - alertname: ThalwegRestarting
        eval_time: 6m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]

  - name: it exits every five minutes
    interval: 1m
    input_series:
      - series: up{job="thalweg",instance="a"}
        values: 1x30
      - series: thalweg_uptime_seconds{job="thalweg",instance="a"}
        values: 30+60x4 30+60x4 30+60x4 30+60x4 30+60x4 30+60x4
    alert_rule_test:
      - { alertname: ThalwegRestarting, eval_time: 12m, exp_alerts: [] }
      - alertname: ThalwegRestarting
        eval_time: 22m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]

  - name: it exits during recovery
    interval: 15s
    input_series:
      - series: up{job="thalweg",instance="a"}
        values: >-
          1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0
          1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0
          1 1 0 1 1 0 1 1 0 1 1 0 1 1 0 1 1 0
    alert_rule_test:
      - { alertname: ThalwegDown, eval_time: 10m, exp_alerts: [] }
      - alertname: ThalwegRestarting
        eval_time: 10m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]

  - name: one planned restart
    interval: 1m
    input_series:
      - series: up{job="thalweg",instance="a"}
        values: 1x9 0 1x30
      - series: thalweg_uptime_seconds{job="thalweg",instance="a"}
        values: 9000+60x9 stale 5+60x30
    alert_rule_test:
      - { alertname: ThalwegRestarting, eval_time: 12m, exp_alerts: [] }
      - { alertname: ThalwegRestarting, eval_time: 17m, exp_alerts: [] }
      - { alertname: ThalwegRestarting, eval_time: 35m, exp_alerts: [] }

  - name: it is not ready
    interval: 1m
    input_series:
      - series: thalweg_ready{job="thalweg",instance="a"}
        values: 1x10 0x10
    alert_rule_test:
      - { alertname: ThalwegNotReady, eval_time: 10m, exp_alerts: [] }
      - alertname: ThalwegNotReady
        eval_time: 13m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]

  - name: the disk fills within four hours
    interval: 1m
    input_series:
      - series: thalweg_disk_free_bytes{job="thalweg",instance="a"}
        values: 100000x60 100000-1000x90
    alert_rule_test:
      - { alertname: ThalwegDiskFilling, eval_time: 60m, exp_alerts: [] }
      - alertname: ThalwegDiskFilling
        eval_time: 110m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]

  - name: the disk fills over weeks
    interval: 1m
    input_series:
      - series: thalweg_disk_free_bytes{job="thalweg",instance="a"}
        values: 100000-5x120
    alert_rule_test:
      - { alertname: ThalwegDiskFilling, eval_time: 110m, exp_alerts: [] }

  - name: checkpoints fail once, then for good
    interval: 1m
    input_series:
      - series: thalweg_checkpoint_failing{job="thalweg",instance="a"}
        values: 0 1 0x8 1x10
    alert_rule_test:
      - { alertname: ThalwegCheckpointFailing, eval_time: 4m, exp_alerts: [] }
      - alertname: ThalwegCheckpointFailing
        eval_time: 15m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]

  - name: syncs go from 1 ms to 100 ms
    interval: 1m
    input_series:
      - series: thalweg_sync_seconds_count{job="thalweg",instance="a"}
        values: 0+100x60
      - series: thalweg_sync_seconds_sum{job="thalweg",instance="a"}
        values: 0+0.1x29 3+10x30
    alert_rule_test:
      - { alertname: ThalwegSlowSyncs, eval_time: 29m, exp_alerts: [] }
      - alertname: ThalwegSlowSyncs
        eval_time: 50m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: ticket }]

  - name: a backlog shrinks, then grows
    interval: 1m
    input_series:
      - series: thalweg_group_backlog{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 90000-1000x39 50000+1000x40
    alert_rule_test:
      - { alertname: ThalwegBacklogGrowing, eval_time: 39m, exp_alerts: [] }
      - alertname: ThalwegBacklogGrowing
        eval_time: 70m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: ticket }]

  - name: an entry stays pending
    interval: 1m
    input_series:
      - series: thalweg_group_oldest_pending_age_seconds{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0+60x30
    alert_rule_test:
      - { alertname: ThalwegStuckEntries, eval_time: 15m, exp_alerts: [] }
      - alertname: ThalwegStuckEntries
        eval_time: 25m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: ticket }]

  - name: clients near the limit
    interval: 1m
    input_series:
      - series: thalweg_connected_clients{job="thalweg",instance="a"}
        values: 70x10 90x10
      - series: thalweg_max_clients{job="thalweg",instance="a"}
        values: 100x21
    alert_rule_test:
      - { alertname: ThalwegClientsNearLimit, eval_time: 10m, exp_alerts: [] }
      - alertname: ThalwegClientsNearLimit
        eval_time: 20m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: ticket }]

  - name: values near maxmemory, and a daemon without one
    interval: 1m
    input_series:
      - series: thalweg_value_bytes{job="thalweg",instance="a"}
        values: 700x10 900x10
      - series: thalweg_max_value_bytes{job="thalweg",instance="a"}
        values: 1000x21
      - series: thalweg_value_bytes{job="thalweg",instance="b"}
        values: 900x21
      - series: thalweg_max_value_bytes{job="thalweg",instance="b"}
        values: 0x21
    alert_rule_test:
      - { alertname: ThalwegValuesNearLimit, eval_time: 10m, exp_alerts: [] }
      - alertname: ThalwegValuesNearLimit
        eval_time: 20m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: ticket }]

  - name: typing mistakes, then guesses at the slowed rate
    interval: 1m
    input_series:
      - series: thalweg_auth_failures_total{job="thalweg",instance="a"}
        values: 0+1x19 20+55x20
    alert_rule_test:
      - { alertname: ThalwegRefusedAccess, eval_time: 19m, exp_alerts: [] }
      - alertname: ThalwegRefusedAccess
        eval_time: 35m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: ticket }]

  - name: a client lacks a right
    interval: 1m
    input_series:
      - series: thalweg_errors_total{job="thalweg",instance="a",code="NOPERM"}
        values: 0+1x19 20+600x20
    alert_rule_test:
      - { alertname: ThalwegRefusedAccess, eval_time: 19m, exp_alerts: [] }
      - alertname: ThalwegRefusedAccess
        eval_time: 35m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, code: NOPERM, severity: ticket }]

  - name: series are left out
    interval: 1m
    input_series:
      - series: thalweg_metrics_truncated{job="thalweg",instance="a"}
        values: 0x35 1x40
    alert_rule_test:
      - { alertname: ThalwegMetricsTruncated, eval_time: 35m, exp_alerts: [] }
      - alertname: ThalwegMetricsTruncated
        eval_time: 70m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: ticket }]

  - name: one election, and then no leader
    interval: 15s
    input_series:
      - series: thalweg_replica_has_leader{job="thalweg",instance="a"}
        values: 1x3 0 1x6 0x10
    alert_rule_test:
      - { alertname: ThalwegNoLeader, eval_time: 1m, exp_alerts: [] }
      - alertname: ThalwegNoLeader
        eval_time: 4m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]

  - name: a member restarts, and later stays away
    interval: 1m
    input_series:
      - series: thalweg_replica_member_state{job="thalweg",instance="a",member="c:1",state="unreachable"}
        values: 0 1x2 0x5 1x20
      - series: thalweg_replica_member_state{job="thalweg",instance="b",member="c:1",state="unreachable"}
        values: 0 1x2 0x5 1x20
      - series: thalweg_replica_member_state{job="thalweg",instance="a",member="b:1",state="ok"}
        values: 1x30
      - series: thalweg_replica_member_lag_entries{job="thalweg",instance="a",member="c:1"}
        values: 0x9 5000+5000x20
    alert_rule_test:
      - { alertname: ThalwegMemberMissing, eval_time: 3m, exp_alerts: [] }
      - alertname: ThalwegMemberMissing
        eval_time: 16m
        exp_alerts: [exp_labels: { job: thalweg, member: "c:1", severity: page }]
      - { alertname: ThalwegMemberLagging, eval_time: 28m, exp_alerts: [] }

  - name: one member falls behind across a change of leader, and another's disk hangs
    interval: 1m
    input_series:
      - series: thalweg_replica_member_lag_entries{job="thalweg",instance="a",member="c:1"}
        values: 3x14 2000x4 stale
      - series: thalweg_replica_member_lag_entries{job="thalweg",instance="b",member="c:1"}
        values: _x20 2000x20
      - series: thalweg_replica_member_state{job="thalweg",instance="b",member="d:1",state="unfit"}
        values: 0x14 1x25
    alert_rule_test:
      - { alertname: ThalwegMemberLagging, eval_time: 14m, exp_alerts: [] }
      - alertname: ThalwegMemberLagging
        eval_time: 26m
        exp_alerts:
          - exp_labels: { job: thalweg, member: "c:1", severity: ticket }
          - exp_labels: { job: thalweg, member: "d:1", severity: ticket }

  - name: a rolling restart, and later an election every two minutes
    interval: 2m
    input_series:
      - series: thalweg_replica_leader_changes_total{job="thalweg",instance="a"}
        values: 9x15 10 1 2 3x20 4+1x10
    alert_rule_test:
      - { alertname: ThalwegFrequentElections, eval_time: 40m, exp_alerts: [] }
      - alertname: ThalwegFrequentElections
        eval_time: 96m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: ticket }]

  - name: one copy stalls, one never ends, and one member needs none
    interval: 1m
    input_series:
      - series: thalweg_replica_needs_copy{job="thalweg",instance="a"}
        values: 1x40 0x100
      - series: thalweg_replica_copy_fetched_bytes{job="thalweg",instance="a"}
        values: 0+100x20 2000x19 0x100
      - series: thalweg_replica_needs_copy{job="thalweg",instance="b"}
        values: 1x140
      - series: thalweg_replica_copy_fetched_bytes{job="thalweg",instance="b"}
        values: 0+100x140
      - series: thalweg_ready{job="thalweg",instance="b"}
        values: 0x140
      - series: thalweg_replica_needs_copy{job="thalweg",instance="c"}
        values: 0x140
      - series: thalweg_replica_copy_fetched_bytes{job="thalweg",instance="c"}
        values: 0x140
    alert_rule_test:
      - { alertname: ThalwegCopyStuck, eval_time: 20m, exp_alerts: [] }
      - { alertname: ThalwegNotReady, eval_time: 20m, exp_alerts: [] }
      - alertname: ThalwegCopyStuck
        eval_time: 32m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]
      - { alertname: ThalwegCopyStuck, eval_time: 100m, exp_alerts: [] }
      - alertname: ThalwegCopyStuck
        eval_time: 130m
        exp_alerts: [exp_labels: { job: thalweg, instance: b, severity: page }]

  - name: one mirror loses its source, one loads, and one falls behind and lacks a key
    interval: 1m
    input_series:
      - series: thalweg_following_connected{job="thalweg",instance="a"}
        values: 1x4 0 1x4 0x20
      - series: thalweg_following_lag_seconds{job="thalweg",instance="b"}
        values: 0+60x30
      - series: thalweg_following_loading{job="thalweg",instance="b"}
        values: 1x30
      - series: thalweg_following_lag_seconds{job="thalweg",instance="c"}
        values: 0+60x30
      - series: thalweg_following_loading{job="thalweg",instance="c"}
        values: 0x30
      - series: thalweg_following_omitted{job="thalweg",instance="c"}
        values: 0x9 1x20
    alert_rule_test:
      - { alertname: ThalwegSourceUnreachable, eval_time: 7m, exp_alerts: [] }
      - { alertname: ThalwegSourceLag, eval_time: 7m, exp_alerts: [] }
      - { alertname: ThalwegSourceOmissions, eval_time: 7m, exp_alerts: [] }
      - alertname: ThalwegSourceUnreachable
        eval_time: 20m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]
      - alertname: ThalwegSourceLag
        eval_time: 20m
        exp_alerts: [exp_labels: { job: thalweg, instance: c, severity: ticket }]
      - alertname: ThalwegSourceOmissions
        eval_time: 20m
        exp_alerts: [exp_labels: { job: thalweg, instance: c, severity: ticket }]

  - name: one commit in twenty becomes slow
    interval: 1m
    input_series:
      - series: thalweg_commit_duration_seconds_bucket{job="thalweg",instance="a",le="0.01"}
        values: 0+1000x20 20950+950x19
      - series: thalweg_commit_duration_seconds_bucket{job="thalweg",instance="a",le="1"}
        values: 0+1000x40
      - series: thalweg_commit_duration_seconds_bucket{job="thalweg",instance="a",le="+Inf"}
        values: 0+1000x40
    alert_rule_test:
      - { alertname: ThalwegSlowCommits, eval_time: 20m, exp_alerts: [] }
      - alertname: ThalwegSlowCommits
        eval_time: 38m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: ticket }]

  - name: one command in twenty becomes slow, while an idle daemon only takes backups
    interval: 1m
    input_series:
      - series: thalweg_command_duration_seconds_bucket{job="thalweg",instance="a",command="xrange",le="0.001"}
        values: 0+1000x20 20950+950x19
      - series: thalweg_command_duration_seconds_bucket{job="thalweg",instance="a",command="xrange",le="1"}
        values: 0+1000x40
      - series: thalweg_command_duration_seconds_bucket{job="thalweg",instance="a",command="xrange",le="+Inf"}
        values: 0+1000x40
      - series: thalweg_command_duration_seconds_count{job="thalweg",instance="a",command="xrange"}
        values: 0+1000x40
      - series: thalweg_command_duration_seconds_bucket{job="thalweg",instance="b",command="backup",le="0.001"}
        values: 0x40
      - series: thalweg_command_duration_seconds_bucket{job="thalweg",instance="b",command="backup",le="1"}
        values: 0+1x40
      - series: thalweg_command_duration_seconds_bucket{job="thalweg",instance="b",command="backup",le="+Inf"}
        values: 0+1x40
      - series: thalweg_command_duration_seconds_count{job="thalweg",instance="b",command="backup"}
        values: 0+1x40
    alert_rule_test:
      - { alertname: ThalwegSlowCommands, eval_time: 20m, exp_alerts: [] }
      - alertname: ThalwegSlowCommands
        eval_time: 38m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: ticket }]

  - name: memory nears its limit
    interval: 1m
    input_series:
      - series: thalweg_memory_used_bytes{job="thalweg",instance="a"}
        values: 800x10 950x10
      - series: thalweg_memory_limit_bytes{job="thalweg",instance="a"}
        values: 1000x21
    alert_rule_test:
      - { alertname: ThalwegMemoryNearLimit, eval_time: 10m, exp_alerts: [] }
      - alertname: ThalwegMemoryNearLimit
        eval_time: 20m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]

  - name: one daemon finds rot in a segment, and another mends a journal between two scrapes
    interval: 1m
    input_series:
      - series: thalweg_scrub_damaged_files{job="thalweg",instance="a"}
        values: 0x29 1x19 0x60
      - series: thalweg_scrub_findings_total{job="thalweg",instance="a"}
        values: 0x29 1x80
      - series: thalweg_scrub_damaged_files{job="thalweg",instance="b"}
        values: 0x110
      - series: thalweg_scrub_findings_total{job="thalweg",instance="b"}
        values: 3x4 0 3x23 4x80
    alert_rule_test:
      - { alertname: ThalwegDamagedFiles, eval_time: 29m, exp_alerts: [] }
      - { alertname: ThalwegDamageMended, eval_time: 29m, exp_alerts: [] }
      - alertname: ThalwegDamagedFiles
        eval_time: 36m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: page }]
      - alertname: ThalwegDamageMended
        eval_time: 36m
        exp_alerts: [exp_labels: { job: thalweg, instance: b, severity: ticket }]
      - { alertname: ThalwegDamagedFiles, eval_time: 51m, exp_alerts: [] }
      - { alertname: ThalwegDamageMended, eval_time: 60m, exp_alerts: [] }

  - name: scrubbing cannot keep up with one store, and is off for another
    interval: 1m
    input_series:
      - series: thalweg_scrub_running_seconds{job="thalweg",instance="a"}
        values: 1209000+60x30
      - series: thalweg_scrub_running_seconds{job="thalweg",instance="b"}
        values: 0x30
    alert_rule_test:
      - { alertname: ThalwegScrubSlow, eval_time: 9m, exp_alerts: [] }
      - alertname: ThalwegScrubSlow
        eval_time: 12m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: ticket }]
