# Each case has a healthy start, a fault and a recovery, with one sample a minute.
# The counts are of the alert's firing series before the fault has lasted long enough, during it, and after it.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="redotap", pod="a"}', values: 1x9 0x4 1x9}
      - {series: 'up{job="redotap", pod="b"}', values: 0x24}
    promql_expr_test:
      - {eval_time: 11m, expr: 'count(ALERTS{alertname="RedotapDown", alertstate="firing"})'}
      - {eval_time: 13m, expr: 'count(ALERTS{alertname="RedotapDown", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 16m, expr: 'count(ALERTS{alertname="RedotapDown", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'up{job="redotap"}', values: 1x9 stale _x4 1x9}
    promql_expr_test:
      - {eval_time: 11m, expr: 'count(ALERTS{alertname="RedotapDown", alertstate="firing"})'}
      - {eval_time: 13m, expr: 'count(ALERTS{alertname="RedotapDown", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 17m, expr: 'count(ALERTS{alertname="RedotapDown", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_state{job="redotap", state="stopped", pod="a"}', values: 0x9 1x4 0x9}
      - {series: 'redotap_state{job="redotap", state="stopped", pod="b"}', values: 0x24}
    promql_expr_test:
      - {eval_time: 9m, expr: 'count(ALERTS{alertname="RedotapStopped", alertstate="firing"})'}
      - {eval_time: 12m, expr: 'count(ALERTS{alertname="RedotapStopped", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 16m, expr: 'count(ALERTS{alertname="RedotapStopped", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_state{job="redotap", state="streaming", pod="a"}', values: 1x9 0x19}
      - {series: 'redotap_state{job="redotap", state="streaming", pod="b"}', values: 0x19 1x9}
    promql_expr_test:
      - {eval_time: 14m, expr: 'count(ALERTS{alertname="RedotapNoSingleWriter", alertstate="firing"})'}
      - {eval_time: 16m, expr: 'count(ALERTS{alertname="RedotapNoSingleWriter", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 21m, expr: 'count(ALERTS{alertname="RedotapNoSingleWriter", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_state{job="redotap", state="streaming", pod="a"}', values: 1x29}
      - {series: 'redotap_state{job="redotap", state="streaming", pod="b"}', values: 0x9 1x9 0x9}
    promql_expr_test:
      - {eval_time: 14m, expr: 'count(ALERTS{alertname="RedotapNoSingleWriter", alertstate="firing"})'}
      - {eval_time: 16m, expr: 'count(ALERTS{alertname="RedotapNoSingleWriter", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 21m, expr: 'count(ALERTS{alertname="RedotapNoSingleWriter", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_last_commit_age_seconds{job="redotap", pod="a"}', values: 1x9 60+60x4 1x9}
      - {series: 'redotap_last_commit_age_seconds{job="redotap", pod="standby"}', values: NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN NaN}
    promql_expr_test:
      - {eval_time: 11m, expr: 'count(ALERTS{alertname="RedotapPositionStale", alertstate="firing"})'}
      - {eval_time: 12m, expr: 'count(ALERTS{alertname="RedotapPositionStale", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 16m, expr: 'count(ALERTS{alertname="RedotapPositionStale", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_source_lag_seconds{job="redotap"}', values: 1x9 90x9 1x9}
    promql_expr_test:
      - {eval_time: 14m, expr: 'count(ALERTS{alertname="RedotapLagging", alertstate="firing"})'}
      - {eval_time: 16m, expr: 'count(ALERTS{alertname="RedotapLagging", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 21m, expr: 'count(ALERTS{alertname="RedotapLagging", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_source_lag_seconds{job="redotap"}', values: 1x9 90+30x39 1250-20x19}
    promql_expr_test:
      - {eval_time: 35m, expr: 'count(ALERTS{alertname="RedotapLosingGround", alertstate="firing"})'}
      - {eval_time: 45m, expr: 'count(ALERTS{alertname="RedotapLosingGround", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 62m, expr: 'count(ALERTS{alertname="RedotapLosingGround", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_redo_headroom_seconds{job="redotap"}', values: 86400x9 20000x19 86400x9}
    promql_expr_test:
      - {eval_time: 24m, expr: 'count(ALERTS{alertname="RedotapRedoHeadroomLow", alertstate="firing"})'}
      - {eval_time: 26m, expr: 'count(ALERTS{alertname="RedotapRedoHeadroomLow", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 31m, expr: 'count(ALERTS{alertname="RedotapRedoHeadroomLow", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_redo_headroom_seconds{job="redotap"}', values: 20000x9 7000x9 20000x9}
    promql_expr_test:
      - {eval_time: 14m, expr: 'count(ALERTS{alertname="RedotapRedoHeadroomCritical", alertstate="firing"})'}
      - {eval_time: 16m, expr: 'count(ALERTS{alertname="RedotapRedoHeadroomCritical", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 21m, expr: 'count(ALERTS{alertname="RedotapRedoHeadroomCritical", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_undo_headroom_seconds{job="redotap"}', values: 899x9 200x4 899x9}
    promql_expr_test:
      - {eval_time: 9m, expr: 'count(ALERTS{alertname="RedotapUndoHeadroomLow", alertstate="firing"})'}
      - {eval_time: 12m, expr: 'count(ALERTS{alertname="RedotapUndoHeadroomLow", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 16m, expr: 'count(ALERTS{alertname="RedotapUndoHeadroomLow", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_oldest_transaction_age_seconds{job="redotap"}', values: 3000+60x14 0x9}
    promql_expr_test:
      - {eval_time: 10m, expr: 'count(ALERTS{alertname="RedotapLongTransaction", alertstate="firing"})'}
      - {eval_time: 11m, expr: 'count(ALERTS{alertname="RedotapLongTransaction", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 16m, expr: 'count(ALERTS{alertname="RedotapLongTransaction", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_spill_bytes{job="redotap"}', values: 8000000000x9 9000000000x4 0x9}
    promql_expr_test:
      - {eval_time: 9m, expr: 'count(ALERTS{alertname="RedotapSpillFilling", alertstate="firing"})'}
      - {eval_time: 12m, expr: 'count(ALERTS{alertname="RedotapSpillFilling", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 16m, expr: 'count(ALERTS{alertname="RedotapSpillFilling", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_tasks{job="redotap", kind="load"}', values: 1x59}
      - {series: 'redotap_task_rows{job="redotap", table="T", kind="load"}', values: 0+1000x19 19000x24 20000+1000x14}
    promql_expr_test:
      - {eval_time: 30m, expr: 'count(ALERTS{alertname="RedotapSnapshotStalled", alertstate="firing"})'}
      - {eval_time: 42m, expr: 'count(ALERTS{alertname="RedotapSnapshotStalled", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 46m, expr: 'count(ALERTS{alertname="RedotapSnapshotStalled", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_partial_changes_total{job="redotap", table="NEW"}', values: _x40 3x60}
      - {series: 'redotap_partial_changes_total{job="redotap", table="OLD"}', values: 5x39 6x60}
      - {series: 'redotap_partial_changes_total{job="redotap", table="QUIET"}', values: 0x99}
    promql_expr_test:
      - {eval_time: 38m, expr: 'count(ALERTS{alertname="RedotapPartialChanges", alertstate="firing"})'}
      - {eval_time: 42m, expr: 'count(ALERTS{alertname="RedotapPartialChanges", alertstate="firing"})', exp_samples: [value: 2]}
      - {eval_time: 75m, expr: 'count(ALERTS{alertname="RedotapPartialChanges", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_repaired_keys_total{job="redotap", table="NEW"}', values: _x40 3x60}
      - {series: 'redotap_repaired_keys_total{job="redotap", table="OLD"}', values: 5x39 6x60}
      - {series: 'redotap_repaired_keys_total{job="redotap", table="QUIET"}', values: 0x99}
    promql_expr_test:
      - {eval_time: 38m, expr: 'count(ALERTS{alertname="RedotapKeysRepaired", alertstate="firing"})'}
      - {eval_time: 42m, expr: 'count(ALERTS{alertname="RedotapKeysRepaired", alertstate="firing"})', exp_samples: [value: 2]}
      - {eval_time: 75m, expr: 'count(ALERTS{alertname="RedotapKeysRepaired", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_unlogged_changes_total{job="redotap", table="NEW"}', values: _x40 3x60}
      - {series: 'redotap_unlogged_changes_total{job="redotap", table="OLD"}', values: 5x39 6x60}
      - {series: 'redotap_unlogged_changes_total{job="redotap", table="QUIET"}', values: 0x99}
    promql_expr_test:
      - {eval_time: 38m, expr: 'count(ALERTS{alertname="RedotapUnloggedChange", alertstate="firing"})'}
      - {eval_time: 42m, expr: 'count(ALERTS{alertname="RedotapUnloggedChange", alertstate="firing"})', exp_samples: [value: 2]}
      - {eval_time: 75m, expr: 'count(ALERTS{alertname="RedotapUnloggedChange", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_oversize_records_total{job="redotap", table="NEW"}', values: _x40 3x60}
      - {series: 'redotap_oversize_records_total{job="redotap", table="OLD"}', values: 5x39 6x60}
      - {series: 'redotap_oversize_records_total{job="redotap", table="QUIET"}', values: 0x99}
    promql_expr_test:
      - {eval_time: 38m, expr: 'count(ALERTS{alertname="RedotapValuesOmitted", alertstate="firing"})'}
      - {eval_time: 42m, expr: 'count(ALERTS{alertname="RedotapValuesOmitted", alertstate="firing"})', exp_samples: [value: 2]}
      - {eval_time: 75m, expr: 'count(ALERTS{alertname="RedotapValuesOmitted", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_skipped_truncates_total{job="redotap", table="NEW"}', values: _x40 3x60}
      - {series: 'redotap_skipped_truncates_total{job="redotap", table="OLD"}', values: 5x39 6x60}
      - {series: 'redotap_skipped_truncates_total{job="redotap", table="QUIET"}', values: 0x99}
    promql_expr_test:
      - {eval_time: 38m, expr: 'count(ALERTS{alertname="RedotapTruncateSkipped", alertstate="firing"})'}
      - {eval_time: 42m, expr: 'count(ALERTS{alertname="RedotapTruncateSkipped", alertstate="firing"})', exp_samples: [value: 2]}
      - {eval_time: 75m, expr: 'count(ALERTS{alertname="RedotapTruncateSkipped", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_errors_total{job="redotap", stage="oracle", code="ORA-03113"}', values: 1x9 3+2x29 61x29}
    promql_expr_test:
      - {eval_time: 25m, expr: 'count(ALERTS{alertname="RedotapErrors", alertstate="firing"})'}
      - {eval_time: 35m, expr: 'count(ALERTS{alertname="RedotapErrors", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 56m, expr: 'count(ALERTS{alertname="RedotapErrors", alertstate="firing"})'}

  - interval: 1m
    input_series:
      - {series: 'redotap_logminer_memory_bytes{job="redotap"}', values: 900000000x9 3000000000x19 50000000x9}
    promql_expr_test:
      - {eval_time: 24m, expr: 'count(ALERTS{alertname="RedotapMiningMemoryHigh", alertstate="firing"})'}
      - {eval_time: 26m, expr: 'count(ALERTS{alertname="RedotapMiningMemoryHigh", alertstate="firing"})', exp_samples: [value: 1]}
      - {eval_time: 31m, expr: 'count(ALERTS{alertname="RedotapMiningMemoryHigh", alertstate="firing"})'}
