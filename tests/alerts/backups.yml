# For `promtool test rules`: the alert on backups, which takes more than a day to fire.
rule_files: [../../docs/deploy/alerts.yml]
evaluation_interval: 5m
tests:
  - name: the last backup is moved away before a restart, and another daemon takes none
    interval: 5m
    input_series:
      - series: thalweg_last_backup_timestamp_seconds{job="thalweg",instance="a"}
        values: 60x23 0x316
      - series: thalweg_backups_enabled{job="thalweg",instance="a"}
        values: 1x340
      - series: thalweg_last_backup_timestamp_seconds{job="thalweg",instance="b"}
        values: 0x340
      - series: thalweg_backups_enabled{job="thalweg",instance="b"}
        values: 0x340
    alert_rule_test:
      - { alertname: ThalwegBackupOld, eval_time: 25h, exp_alerts: [] }
      - alertname: ThalwegBackupOld
        eval_time: 28h
        exp_alerts: [exp_labels: { job: thalweg, instance: a, severity: ticket }]

  - name: one member of a set takes a backup, and is then lost
    interval: 5m
    input_series:
      - series: thalweg_replica_role{job="thalweg",instance="a",role="leader"}
        values: 1x340
      - series: thalweg_replica_role{job="thalweg",instance="b",role="leader"}
        values: 0x23 stale
      - series: thalweg_replica_role{job="thalweg",instance="c",role="leader"}
        values: 0x340
      - series: thalweg_last_backup_timestamp_seconds{job="thalweg",instance="a"}
        values: 0x340
      - series: thalweg_backups_enabled{job="thalweg",instance="a"}
        values: 1x340
      - series: thalweg_last_backup_timestamp_seconds{job="thalweg",instance="b"}
        values: 60x23 stale
      - series: thalweg_backups_enabled{job="thalweg",instance="b"}
        values: 1x23 stale
      - series: thalweg_last_backup_timestamp_seconds{job="thalweg",instance="c"}
        values: 0x340
      - series: thalweg_backups_enabled{job="thalweg",instance="c"}
        values: 1x340
    alert_rule_test:
      - { alertname: ThalwegBackupOld, eval_time: 25h, exp_alerts: [] }
      - alertname: ThalwegBackupOld
        eval_time: 28h
        exp_alerts: [exp_labels: { job: thalweg, severity: ticket }]

  - name: backups are daily
    interval: 5m
    input_series:
      - series: thalweg_last_backup_timestamp_seconds{job="thalweg",instance="a"}
        values: 60x287 86460x52
      - series: thalweg_backups_enabled{job="thalweg",instance="a"}
        values: 1x340
    alert_rule_test:
      - { alertname: ThalwegBackupOld, eval_time: 28h, exp_alerts: [] }
