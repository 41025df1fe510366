# Prometheus rules for /metrics, scraped under the job name `tallygate`.
# Every API process gives the same figures, so each rule takes `max` and alerts once.
groups:
  - name: tallygate-intake
    rules:
      - alert: TallygateDown
        expr: absent(up{job="tallygate"} == 1)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No API process answers a scrape
          description: The API or Postgres is down, or the scrape's key is revoked. Run `tallygate doctor`.
      - alert: TallygateCellDown
        expr: max by (cell) (tallygate_cell_up) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: The cell {{ $labels.cell }} is down
          description: Its webhooks are refused with 503, and every total lacks it.
      - alert: TallygateInboxBehind
        expr: max by (connection) (tallygate_inbox_lag_seconds) > 300
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.connection }}: a delivery has waited {{ $value | humanizeDuration }}"
          description: Webhooks are stored but not booked. Check the workers with `tallygate doctor`.
      - alert: TallygateWebhooksRejected
        expr: max by (connection, cause) (increase(tallygate_webhooks_rejected_total[15m])) > 5
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.connection }}: webhooks are refused for {{ $labels.cause }}"
          description: "`tallygate doctor` says how to mend each cause."
      - alert: TallygateConnectionSilent
        expr: |
          max by (connection) (increase(tallygate_deliveries_received_total[12h])) == 0
          and max by (connection) (increase(tallygate_deliveries_received_total[7d])) > 1000
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.connection }} is usually busy, and has had no delivery for 12 hours"
          description: The provider may have disabled the endpoint.
      - alert: TallygateDeadLetters
        expr: max by (connection) (tallygate_deliveries{state="dead"}) > 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.connection }} has {{ $value }} dead letter(s)"
          description: See `tallygate deliveries list --state dead`, mend the cause, and redrive.
      - alert: TallygateDeliveriesParked
        expr: max by (connection) (min_over_time(tallygate_deliveries{state="parked"}[1d])) > 0
        for: 1d
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.connection }} has had parked deliveries for a whole day"
          description: An earlier event never came. `tallygate heal` fetches it.
      - alert: TallygateFollowUpsBehind
        expr: max(tallygate_follow_up_lag_seconds) > 6 * 3600
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: Deliveries' own workflows are {{ $value | humanizeDuration }} behind
          description: The ledger is not affected. Add workers, or set deliveries.workflow_per_delivery to "exceptions".

  - name: tallygate-money
    rules:
      - alert: TallygateCriticalFindings
        expr: max(tallygate_findings{severity="critical"}) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} critical finding(s) are open"
          description: See `tallygate findings list`.
      - alert: TallygateBreaksAgeing
        expr: max(tallygate_findings_oldest_age_seconds{severity="break"}) > 86400
        labels: {severity: ticket}
        annotations:
          summary: A break has been open for {{ $value | humanizeDuration }}
          description: See `tallygate findings list`.
      - alert: TallygatePaymentsHeld
        expr: max(tallygate_holds{state="blocked"}) > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: The gate holds {{ $value }} payment(s)
          description: See `tallygate gate list`.
      - alert: TallygateReconciliationOverdue
        expr: time() - max by (connection) (tallygate_last_complete_run_timestamp_seconds > 0) > 30 * 3600
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.connection }} has had no complete run for {{ $value | humanizeDuration }}"
          description: Its payouts stop at policy.proof_valid_for, 36 hours by default. Run `tallygate reconcile`.
      - alert: TallygateRunDegraded
        expr: max(tallygate_last_run_verdict{verdict="DEGRADED"}) == 1
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: The last run lacked a source
          description: "`tallygate reconcile` names it."
      - alert: TallygateOutcomeUnknown
        expr: max by (kind) (tallygate_unknown_requests_oldest_age_seconds) > 3600
        labels: {severity: ticket}
        annotations:
          summary: The outcome of a {{ $labels.kind }} is unknown after {{ $value | humanizeDuration }}
          description: See `tallygate requests unknown`.
      - alert: TallygatePayoutUnknown
        expr: max(tallygate_pending_payouts{state="sent_unknown"}) > 0
        for: 1h
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} payout(s) may or may not have reached the bank"
          description: Ask the bank before anything is sent again. See `tallygate payouts list`.
      - alert: TallygatePayoutsLate
        expr: |
          max by (state) (tallygate_pending_payouts_oldest_age_seconds{state="pending"}) > 86400
          or max by (state) (tallygate_pending_payouts_oldest_age_seconds{state="sent"}) > 5 * 86400
        labels: {severity: ticket}
        annotations:
          summary: A payout has been {{ $labels.state }} for {{ $value | humanizeDuration }}
          description: See `tallygate payouts list`, and check that the bank's statements arrive.

  - name: tallygate-archive
    rules:
      - alert: TallygateArchiveFailing
        expr: max(tallygate_archive_failing) == 1
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: The archive's last run failed
          description: "`tallygate doctor` says why. The ledger may have contradicted its last anchor."
      - alert: TallygateArchiveOverdue
        expr: time() - max by (cell) (tallygate_archive_last_success_timestamp_seconds > 0) > 30 * 3600
        labels: {severity: ticket}
        annotations:
          summary: The ledger has not been anchored for {{ $value | humanizeDuration }}
          description: Run `tallygate doctor`, and then `tallygate archive run`.
