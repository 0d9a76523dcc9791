groups:
  - name: holdfast
    rules:
      - alert: HoldfastNoLeader
        expr: max(leader_election_master_status{name=~"holdfast.*"}) == 0 or absent(leader_election_master_status{name=~"holdfast.*"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: 'No operator is leading, so no run starts.'
          runbook_url: docs/operations.md#holdfastnoleader
      - alert: HoldfastWatchStale
        expr: max by (resource) (holdfast_watch_age_seconds) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The watch of {{ $labels.resource }} hears nothing from the API server.'
          runbook_url: docs/operations.md#holdfastwatchstale
      - alert: HoldfastReconcileErrors
        expr: sum by (controller) (rate(controller_runtime_reconcile_errors_total[10m]) and on (job, instance) holdfast_watch_age_seconds) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: 'The {{ $labels.controller }} queue keeps failing.'
          runbook_url: docs/operations.md#holdfastreconcileerrors
      - alert: HoldfastObjectsStalled
        expr: sum by (kind) (holdfast_objects{health="stalled"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'At least one {{ $labels.kind }} is stalled.'
          runbook_url: docs/operations.md#holdfastobjectsstalled
      - alert: HoldfastPodsDown
        expr: max by (namespace, harness) (holdfast_harness_replicas - holdfast_harness_serving_pods) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.harness }} has a pod that does not serve.'
          runbook_url: docs/operations.md#holdfastpodsdown
      - alert: HoldfastUpgradeBlocked
        expr: max by (namespace, harness) (holdfast_harness_upgrade_blocked) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'The rollout of {{ $labels.namespace }}/{{ $labels.harness }} is held.'
          runbook_url: docs/operations.md#holdfastupgradeblocked
      - alert: HoldfastHarnessNearlyFull
        expr: max by (namespace, harness) (holdfast_harness_holders / holdfast_harness_seats) > 0.9
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.harness }} has few seats left.'
          runbook_url: docs/operations.md#holdfastharnessnearlyfull
      - alert: HoldfastTriggersLate
        expr: histogram_quantile(0.9, sum by (le) (rate(holdfast_trigger_lateness_seconds_bucket[10m]))) > 5
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: 'More than one timer run in ten starts over 5 s late.'
          runbook_url: docs/operations.md#holdfasttriggerslate
      - alert: HoldfastRunsFailing
        expr: sum by (namespace, harness) (rate(holdfast_runs_total{outcome=~"Failed|TimedOut|Lost"}[15m])) / sum by (namespace, harness) (rate(holdfast_runs_total[15m])) > 0.25
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: 'Over a quarter of the runs of {{ $labels.namespace }}/{{ $labels.harness }} fail.'
          runbook_url: docs/operations.md#holdfastrunsfailing
      - alert: HoldfastRunsQueued
        expr: max by (namespace, harness) (holdfast_queued_runs) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'Runs of {{ $labels.namespace }}/{{ $labels.harness }} have been queueing for half an hour.'
          runbook_url: docs/operations.md#holdfastrunsqueued
      - alert: HoldfastPeerDown
        expr: min by (namespace, harness, peer) (holdfast_peer_reachable unless ignoring (verdict) holdfast_peer_attestation{verdict="NotAttempted"}) == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.harness }} cannot use {{ $labels.peer }}.'
          runbook_url: docs/operations.md#holdfastpeerdown
      - alert: HoldfastPaymentRequired
        expr: sum by (namespace, harness) (holdfast_agents_payment_paused) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'The model of {{ $labels.namespace }}/{{ $labels.harness }} answered 402.'
          runbook_url: docs/operations.md#holdfastpaymentrequired
      - alert: HoldfastHoldersLockedOut
        expr: sum by (namespace, harness, phase) (holdfast_holders{phase=~"AwaitingWallet|RolledBack|RecordDamaged|FolderMissing"}) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'Holders of {{ $labels.namespace }}/{{ $labels.harness }} are in {{ $labels.phase }}.'
          runbook_url: docs/operations.md#holdfastholderslockedout
      - alert: HoldfastConsentsUncopied
        expr: sum by (namespace, harness) (holdfast_consents_uncopied) > 0 and max by (namespace, harness) (holdfast_harness_replicas) > 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'A restart in {{ $labels.namespace }}/{{ $labels.harness }} would lose consents.'
          runbook_url: docs/operations.md#holdfastconsentsuncopied
      - alert: HoldfastConsentsExpiring
        expr: sum by (namespace, harness) (holdfast_consents_expiring) > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: 'Consents in {{ $labels.namespace }}/{{ $labels.harness }} expire within 14 days.'
          runbook_url: docs/operations.md#holdfastconsentsexpiring
      - alert: HoldfastCollateralExpiring
        expr: min by (namespace, harness) (holdfast_collateral_expiry_timestamp_seconds) - time() < 2 * 86400
        for: 30m
        labels: { severity: critical }
        annotations:
          summary: 'The collateral of {{ $labels.namespace }}/{{ $labels.harness }} expires within two days.'
          runbook_url: docs/operations.md#holdfastcollateralexpiring
      - alert: HoldfastLedgerLagging
        expr: sum by (namespace, harness) (holdfast_ledger_lag_entries) > 0 and on () sum(rate(holdfast_ledger_shipped_entries_total[10m])) == 0 and on () workqueue_depth{name="ledger"}
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: 'The ledgers of {{ $labels.namespace }}/{{ $labels.harness }} are not being shipped.'
          runbook_url: docs/operations.md#holdfastledgerlagging
      - alert: HoldfastVolumeFilling
        expr: max by (namespace, harness, pod) (holdfast_disk_used_bytes / holdfast_disk_size_bytes) > 0.85
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The volume of {{ $labels.namespace }}/{{ $labels.pod }} is over 85% full.'
          runbook_url: docs/operations.md#holdfastvolumefilling
