# For `promtool test rules`: the alerts on groups, on lone daemons and in replica sets.
rule_files: [../../docs/deploy/alerts.yml]
evaluation_interval: 30s
tests:
  - name: retention overtakes a group that had lost entries long ago
    interval: 1m
    input_series:
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 7x19 12x40
      - series: thalweg_metrics_truncated{job="thalweg",instance="a"}
        values: 0x60
    alert_rule_test:
      - { alertname: ThalwegEntriesLost, eval_time: 19m, exp_alerts: [] }
      - alertname: ThalwegEntriesLost
        eval_time: 21m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: page }]
      - { alertname: ThalwegEntriesLost, eval_time: 40m, exp_alerts: [] }

  - name: a restart, and then the restoring of a backup, lose nothing
    interval: 1m
    input_series:
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 7x19 stale _x9 7x19 3x20
      - series: thalweg_metrics_truncated{job="thalweg",instance="a"}
        values: 0x19 stale _x9 0x40
    alert_rule_test:
      - { alertname: ThalwegEntriesLost, eval_time: 31m, exp_alerts: [] }
      - { alertname: ThalwegEntriesLost, eval_time: 44m, exp_alerts: [] }
      - { alertname: ThalwegEntriesLost, eval_time: 52m, exp_alerts: [] }

  - name: a restart follows a loss at once
    interval: 1m
    input_series:
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0x19 5 stale _x2 5x20
      - series: thalweg_metrics_truncated{job="thalweg",instance="a"}
        values: 0x20 stale _x2 0x20
    alert_rule_test:
      - alertname: ThalwegEntriesLost
        eval_time: 21m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: page }]
      - alertname: ThalwegEntriesLost
        eval_time: 26m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: page }]

  - name: retention runs before the first scrape after a long outage
    interval: 1m
    input_series:
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 7x4 stale _x59 900x30
      - series: thalweg_metrics_truncated{job="thalweg",instance="a"}
        values: 0x4 stale _x59 0x30
    alert_rule_test:
      - alertname: ThalwegEntriesLost
        eval_time: 66m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: page }]
      - { alertname: ThalwegEntriesLost, eval_time: 85m, exp_alerts: [] }

  - name: a new group loses entries before its first scrape
    interval: 1m
    input_series:
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: _x20 4x30
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="a",db="0",stream="s",group="sound"}
        values: _x20 0x30
      - series: thalweg_metrics_truncated{job="thalweg",instance="a"}
        values: 0x50
    alert_rule_test:
      - alertname: ThalwegEntriesLost
        eval_time: 21m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: page }]
      - { alertname: ThalwegEntriesLost, eval_time: 40m, exp_alerts: [] }

  - name: a higher metrics-max-series shows a group with old losses
    interval: 1m
    input_series:
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: _x20 4x30
      - series: thalweg_metrics_truncated{job="thalweg",instance="a"}
        values: 1x19 0x30
    alert_rule_test:
      - { alertname: ThalwegEntriesLost, eval_time: 21m, exp_alerts: [] }

  - name: of two lone daemons with a stream of one name, that with the lower count loses entries
    interval: 1m
    input_series:
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0x19 1x9
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="b",db="0",stream="s",group="g"}
        values: 50x29
    alert_rule_test:
      - alertname: ThalwegEntriesLost
        eval_time: 21m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: page }]

  - name: a set changes its leader, and later loses entries
    interval: 1m
    input_series:
      - series: thalweg_replica_role{job="thalweg",instance="a",role="leader"}
        values: 1x16 stale
      - series: thalweg_replica_role{job="thalweg",instance="b",role="leader"}
        values: 0x17 1x42
      - series: thalweg_replica_role{job="thalweg",instance="c",role="leader"}
        values: 0x60
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 7x16 stale
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="b",db="0",stream="s",group="g"}
        values: 7x29 9x30
      - series: thalweg_group_removed_undelivered_total{job="thalweg",instance="c",db="0",stream="s",group="g"}
        values: 2x19 7x9 9x30
      - series: thalweg_metrics_truncated{job="thalweg",instance="a"}
        values: 0x16 stale
      - series: thalweg_metrics_truncated{job="thalweg",instance="b"}
        values: 0x60
      - series: thalweg_metrics_truncated{job="thalweg",instance="c"}
        values: 0x60
    alert_rule_test:
      - { alertname: ThalwegEntriesLost, eval_time: 18m, exp_alerts: [] }
      - { alertname: ThalwegEntriesLost, eval_time: 25m, exp_alerts: [] }
      - alertname: ThalwegEntriesLost
        eval_time: 31m
        exp_alerts: [exp_labels: { job: thalweg, db: 0, stream: s, group: g, severity: page }]

  - name: an entry becomes a dead letter
    interval: 1m
    input_series:
      - series: thalweg_group_dead_letters_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 3x19 4x30
      - series: thalweg_metrics_truncated{job="thalweg",instance="a"}
        values: 0x50
    alert_rule_test:
      - { alertname: ThalwegDeadLetters, eval_time: 19m, exp_alerts: [] }
      - alertname: ThalwegDeadLetters
        eval_time: 21m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: ticket }]
      - { alertname: ThalwegDeadLetters, eval_time: 40m, exp_alerts: [] }

  - name: an entry is redelivered for ever, while another group works through old entries
    interval: 1m
    input_series:
      - series: thalweg_group_oldest_unacked_age_seconds{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0+60x30
      - series: thalweg_group_oldest_pending_age_seconds{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 5x30
      - series: thalweg_group_oldest_unacked_age_seconds{job="thalweg",instance="a",db="0",stream="s",group="replay"}
        values: 90000-600x30
    alert_rule_test:
      - { alertname: ThalwegStuckEntries, eval_time: 15m, exp_alerts: [] }
      - alertname: ThalwegStuckEntries
        eval_time: 25m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: ticket }]

  - name: an entry of a set stays stuck through a failover
    interval: 1m
    input_series:
      - series: thalweg_replica_role{job="thalweg",instance="a",role="leader"}
        values: 1x16 stale
      - series: thalweg_replica_role{job="thalweg",instance="b",role="leader"}
        values: 0x17 1x42
      - series: thalweg_replica_role{job="thalweg",instance="c",role="leader"}
        values: 0x60
      - series: thalweg_group_oldest_unacked_age_seconds{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0+60x16 stale
      - series: thalweg_group_oldest_unacked_age_seconds{job="thalweg",instance="b",db="0",stream="s",group="g"}
        values: 0+60x30
      - series: thalweg_group_oldest_unacked_age_seconds{job="thalweg",instance="c",db="0",stream="s",group="g"}
        values: 0+60x30
    alert_rule_test:
      - { alertname: ThalwegStuckEntries, eval_time: 15m, exp_alerts: [] }
      - alertname: ThalwegStuckEntries
        eval_time: 21m30s
        exp_alerts: [exp_labels: { job: thalweg, db: 0, stream: s, group: g, severity: ticket }]

  - name: only a member that is cut off sees old entries
    interval: 1m
    input_series:
      - series: thalweg_replica_role{job="thalweg",instance="a",role="leader"}
        values: 1x30
      - series: thalweg_replica_role{job="thalweg",instance="c",role="leader"}
        values: 0x30
      - series: thalweg_group_oldest_unacked_age_seconds{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 2x30
      - series: thalweg_group_oldest_unacked_age_seconds{job="thalweg",instance="c",db="0",stream="s",group="g"}
        values: 0+60x30
      - series: thalweg_group_oldest_undelivered_age_seconds{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 2x30
      - series: thalweg_group_oldest_undelivered_age_seconds{job="thalweg",instance="c",db="0",stream="s",group="g"}
        values: 0+60x30
    alert_rule_test:
      - { alertname: ThalwegStuckEntries, eval_time: 30m, exp_alerts: [] }
      - { alertname: ThalwegBacklogOld, eval_time: 30m, exp_alerts: [] }

  - name: a small backlog is not read, and then the group catches up
    interval: 1m
    input_series:
      - series: thalweg_group_oldest_undelivered_age_seconds{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0+60x30 1740-60x20
    alert_rule_test:
      - { alertname: ThalwegBacklogOld, eval_time: 15m, exp_alerts: [] }
      - alertname: ThalwegBacklogOld
        eval_time: 25m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: ticket }]
      - { alertname: ThalwegBacklogOld, eval_time: 38m, exp_alerts: [] }

  - name: the backlog of a set grows
    interval: 1m
    input_series:
      - series: thalweg_replica_role{job="thalweg",instance="a",role="leader"}
        values: 1x30
      - series: thalweg_replica_role{job="thalweg",instance="b",role="leader"}
        values: 0x30
      - series: thalweg_group_backlog{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 20000+1000x30
      - series: thalweg_group_backlog{job="thalweg",instance="b",db="0",stream="s",group="g"}
        values: 20000+1000x30
    alert_rule_test:
      - alertname: ThalwegBacklogGrowing
        eval_time: 20m
        exp_alerts: [exp_labels: { job: thalweg, db: 0, stream: s, group: g, severity: ticket }]

  - name: a set's readers stop, and then its writers
    interval: 1m
    input_series:
      - series: thalweg_replica_role{job="thalweg",instance="a",role="leader"}
        values: 1x50
      - series: thalweg_replica_role{job="thalweg",instance="b",role="leader"}
        values: 0x50
      - series: thalweg_stream_appends_total{job="thalweg",instance="a",db="0",stream="s"}
        values: 0+60x30 1800x19
      - series: thalweg_group_deliveries_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0+60x10 600x39
      - series: thalweg_group_backlog{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 1x10 60+60x19 1200x19
      - series: thalweg_stream_appends_total{job="thalweg",instance="b",db="0",stream="s"}
        values: 0+60x30 1800x19
      - series: thalweg_group_deliveries_total{job="thalweg",instance="b",db="0",stream="s",group="g"}
        values: 0+60x10 600x39
      - series: thalweg_group_backlog{job="thalweg",instance="b",db="0",stream="s",group="g"}
        values: 1x10 60+60x19 1200x19
    alert_rule_test:
      - { alertname: ThalwegNoDeliveries, eval_time: 10m, exp_alerts: [] }
      - alertname: ThalwegNoDeliveries
        eval_time: 25m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: ticket }]
      - { alertname: ThalwegNoDeliveries, eval_time: 45m, exp_alerts: [] }

  - name: a worker stops acknowledging, while another group reads with NOACK
    interval: 1m
    input_series:
      - series: thalweg_group_deliveries_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0+60x30
      - series: thalweg_group_acks_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0+60x10 600x19
      - series: thalweg_group_pending{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 1x10 60+60x19
      - series: thalweg_group_deliveries_total{job="thalweg",instance="a",db="0",stream="s",group="noack"}
        values: 0+60x30
      - series: thalweg_group_acks_total{job="thalweg",instance="a",db="0",stream="s",group="noack"}
        values: 0x30
      - series: thalweg_group_pending{job="thalweg",instance="a",db="0",stream="s",group="noack"}
        values: 0x30
    alert_rule_test:
      - { alertname: ThalwegNoAcks, eval_time: 10m, exp_alerts: [] }
      - alertname: ThalwegNoAcks
        eval_time: 25m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: ticket }]

  - name: a few of a set's entries fail, and then most
    interval: 1m
    input_series:
      - series: thalweg_replica_role{job="thalweg",instance="a",role="leader"}
        values: 1x40
      - series: thalweg_replica_role{job="thalweg",instance="b",role="leader"}
        values: 0x40
      - series: thalweg_group_deliveries_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0+600x40
      - series: thalweg_group_redeliveries_total{job="thalweg",instance="a",db="0",stream="s",group="g"}
        values: 0+30x20 1200+600x19
      - series: thalweg_group_deliveries_total{job="thalweg",instance="b",db="0",stream="s",group="g"}
        values: 0+600x40
      - series: thalweg_group_redeliveries_total{job="thalweg",instance="b",db="0",stream="s",group="g"}
        values: 0+30x20 1200+600x19
    alert_rule_test:
      - { alertname: ThalwegManyRedeliveries, eval_time: 20m, exp_alerts: [] }
      - alertname: ThalwegManyRedeliveries
        eval_time: 38m
        exp_alerts: [exp_labels: { job: thalweg, instance: a, db: 0, stream: s, group: g, severity: ticket }]
