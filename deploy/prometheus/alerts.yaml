# Every worker reports the same blocked teardowns, so those gauges are combined with max, and counters with sum.
groups:
  - name: durable-teardown
    rules:
      # A recheck can clear a blocker for a moment, which must not resolve its alert.
      - alert: TeardownBlocked
        expr: max by (cluster_id, cause) (max_over_time(teardown_blocked_oldest_age_seconds{cause!="approval-needed"}[2m])) > 900
        labels:
          severity: warning
        annotations:
          summary: A teardown has been blocked by {{ $labels.cause }} for {{ $value | humanizeDuration }}.
          description: Run "teardown list --cause {{ $labels.cause }}", then "teardown status ID" for the ways out.

      - alert: TeardownAwaitsApproval
        expr: max by (cluster_id) (max_over_time(teardown_blocked_oldest_age_seconds{cause="approval-needed"}[2m])) > 3600
        labels:
          severity: warning
        annotations:
          summary: A plan has waited for approval for {{ $value | humanizeDuration }}.
          description: Run "teardown list --cause approval-needed", then approve or abort it.

      - alert: TeardownBlockedUnknown
        expr: max by (cluster_id) (teardown_blocked_read_ok) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No worker can count the blocked teardowns, so TeardownBlocked cannot fire.
          description: The workers' logs give the reason, under "cannot count the blocked teardowns".

      - alert: TeardownForced
        expr: sum by (cluster_id) (increase(teardown_forced_releases_total[1h])) > 0
        labels:
          severity: info
        annotations:
          summary: A finalizer was removed, or a pod deleted, by force in the last hour.
          description: The workers' logs name the teardown, under "forced a release". Its receipt says what may have leaked.

      - alert: TeardownIncomplete
        expr: sum by (cluster_id, type) (increase(teardown_finished_total{outcome="incomplete"}[1h])) > 0
        labels:
          severity: info
        annotations:
          summary: A {{ $labels.type }} workflow ended with things left in the last hour.
          description: The workers' logs hold its receipt, under "teardown finished".

      - alert: TeardownWatcherStale
        expr: min by (cluster_id) (teardown_watcher_staleness_seconds) > 300
        labels:
          severity: critical
        annotations:
          summary: The watcher has been out of sync for {{ $value | humanizeDuration }}, and may be missing deletions.
          description: Its /readyz names the kinds, and its log the reason.

      - alert: TeardownKindsUnwatched
        expr: min by (cluster_id) (teardown_watcher_unwatched_kinds) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The watcher cannot find some kinds of its config, so nothing is done for them.
          description: Its log names them, under "a kind cannot be watched yet". Install the CRD, or correct the config.

      # Looking back a day notices processes that have gone altogether.
      - alert: TeardownNotReady
        expr: |
          max by (cluster_id, role) (max_over_time(teardown_ready[1d]))
            unless max by (cluster_id, role) (teardown_ready) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No {{ $labels.role }} is ready, so deletions wait.
          description: See whether it runs, and what its /readyz says.

      - alert: TeardownWebhookFailing
        expr: |
          sum by (cluster_id) (increase(teardown_notifications_total{result="failed"}[15m])) > 0
            unless sum by (cluster_id) (increase(teardown_notifications_total{result="delivered"}[15m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Every call to the webhook fails.
          description: The workers' logs give the reason, under "cannot notify the webhook".

      - alert: TeardownNotificationsDropped
        expr: sum by (cluster_id) (increase(teardown_notifications_total{result="dropped"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: A notification was given up on in the last hour.
          description: The workers' logs name the teardown, under "gave up on a notification".
