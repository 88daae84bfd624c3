# The Helm chart installs these rules too. It narrows the job selector to its release, and can replace the
# number that an expression ends in. Tests: promtool test rules alerts.test.yaml
#
# A counter by table may first be seen with its count already made, which increase() takes for no rise.
# That is what the `unless ... offset` parts are for.
groups:
  - name: redotap
    rules:
      - alert: RedotapDown
        expr: max by (namespace, job) (up{job=~".*redotap.*"}) == 0 or absent(up{job=~".*redotap.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No instance of redotap answers Prometheus
          runbook_url: docs/runbook.md#redotapdown

      - alert: RedotapStopped
        expr: max by (namespace, job) (redotap_state{job=~".*redotap.*", state="stopped"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: redotap has stopped and needs a person; its status page says why
          runbook_url: docs/runbook.md#redotapstopped

      - alert: RedotapNoSingleWriter
        expr: sum by (namespace, job) (redotap_state{job=~".*redotap.*", state="streaming"}) != 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} instances are streaming, where one should be"
          runbook_url: docs/runbook.md#redotapnosinglewriter

      - alert: RedotapPositionStale
        expr: min by (namespace, job) (redotap_last_commit_age_seconds{job=~".*redotap.*"}) > 120
        labels: {severity: critical}
        annotations:
          summary: No position has been committed to Kafka for {{ $value | humanizeDuration }}
          runbook_url: docs/runbook.md#redotappositionstale

      - alert: RedotapLagging
        expr: max by (namespace, job) (redotap_source_lag_seconds{job=~".*redotap.*"}) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Kafka is {{ $value | humanizeDuration }} behind the database
          runbook_url: docs/runbook.md#redotaplagging

      - alert: RedotapLosingGround
        expr: |-
          max by (namespace, job) (
            redotap_source_lag_seconds{job=~".*redotap.*"} and deriv(redotap_source_lag_seconds[10m]) > 0
          ) > 60
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The lag has been growing for half an hour
          runbook_url: docs/runbook.md#redotaplosingground

      - alert: RedotapRedoHeadroomLow
        expr: min by (namespace, job) (redotap_redo_headroom_seconds{job=~".*redotap.*"}) < 21600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Redo that a restart needs may be deleted in {{ $value | humanizeDuration }}
          runbook_url: docs/runbook.md#redotapredoheadroomlow

      - alert: RedotapRedoHeadroomCritical
        expr: min by (namespace, job) (redotap_redo_headroom_seconds{job=~".*redotap.*"}) < 7200
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Redo that a restart needs may be deleted in {{ $value | humanizeDuration }}
          runbook_url: docs/runbook.md#redotapredoheadroomcritical

      - alert: RedotapUndoHeadroomLow
        expr: min by (namespace, job) (redotap_undo_headroom_seconds{job=~".*redotap.*"}) < 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Oracle may soon lack the undo that completes rows
          runbook_url: docs/runbook.md#redotapundoheadroomlow

      - alert: RedotapLongTransaction
        expr: max by (namespace, job) (redotap_oldest_transaction_age_seconds{job=~".*redotap.*"}) > 3600
        labels: {severity: warning}
        annotations:
          summary: A transaction has been open for {{ $value | humanizeDuration }}
          runbook_url: docs/runbook.md#redotaplongtransaction

      - alert: RedotapSpillFilling
        # 80% of 10 GiB. The chart puts in 80% of its spill volume.
        expr: max by (namespace, job) (redotap_spill_bytes{job=~".*redotap.*"}) > 8589934592
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Open transactions take {{ $value | humanize1024 }}B of disk
          runbook_url: docs/runbook.md#redotapspillfilling

      - alert: RedotapSnapshotStalled
        expr: |-
          sum by (namespace, job) (redotap_tasks{job=~".*redotap.*"}) > 0
          and sum by (namespace, job) (changes(redotap_task_rows{job=~".*redotap.*"}[5m])) < 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A load or repair is reading no rows
          runbook_url: docs/runbook.md#redotapsnapshotstalled

      - alert: RedotapPartialChanges
        expr: |-
          sum by (namespace, job, table) (
            (redotap_partial_changes_total{job=~".*redotap.*"} unless redotap_partial_changes_total offset 30m)
            or increase(redotap_partial_changes_total{job=~".*redotap.*"}[30m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Changes to {{ $labels.table }} went to its .partial topic
          runbook_url: docs/runbook.md#redotappartialchanges

      - alert: RedotapKeysRepaired
        expr: |-
          sum by (namespace, job, table) (
            (redotap_repaired_keys_total{job=~".*redotap.*"} unless redotap_repaired_keys_total offset 30m)
            or increase(redotap_repaired_keys_total{job=~".*redotap.*"}[30m])
          ) > 0
        labels: {severity: info}
        annotations:
          summary: Keys of {{ $labels.table }} differed from the table and were repaired
          runbook_url: docs/runbook.md#redotapkeysrepaired

      - alert: RedotapUnloggedChange
        expr: |-
          sum by (namespace, job, table) (
            (redotap_unlogged_changes_total{job=~".*redotap.*"} unless redotap_unlogged_changes_total offset 30m)
            or increase(redotap_unlogged_changes_total{job=~".*redotap.*"}[30m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: DDL changed rows of {{ $labels.table }} without row redo
          runbook_url: docs/runbook.md#redotapunloggedchange

      - alert: RedotapValuesOmitted
        expr: |-
          sum by (namespace, job, table) (
            (redotap_oversize_records_total{job=~".*redotap.*"} unless redotap_oversize_records_total offset 30m)
            or increase(redotap_oversize_records_total{job=~".*redotap.*"}[30m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: Events of {{ $labels.table }} went out without a value that was too large
          runbook_url: docs/runbook.md#redotapvaluesomitted

      - alert: RedotapTruncateSkipped
        expr: |-
          sum by (namespace, job, table) (
            (redotap_skipped_truncates_total{job=~".*redotap.*"} unless redotap_skipped_truncates_total offset 30m)
            or increase(redotap_skipped_truncates_total{job=~".*redotap.*"}[30m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} was truncated, and its topic keeps the old rows"
          runbook_url: docs/runbook.md#redotaptruncateskipped

      - alert: RedotapErrors
        expr: sum by (namespace, job, stage) (increase(redotap_errors_total{job=~".*redotap.*"}[15m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Errors keep recurring in the {{ $labels.stage }} stage
          runbook_url: docs/runbook.md#redotaperrors

      - alert: RedotapMiningMemoryHigh
        expr: max by (namespace, job) (redotap_logminer_memory_bytes{job=~".*redotap.*"}) > 2147483648
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The mining session takes {{ $value | humanize1024 }}B of Oracle's memory
          runbook_url: docs/runbook.md#redotapminingmemoryhigh
