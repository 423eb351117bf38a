# For `promtool test rules`. A check without exp_alerts expects silence.
rule_files: [../../deploy/prometheus/alerts.yaml]
tests:
  - name: two workers raise one alert for a blocked teardown, and approvals get longer
    interval: 1m
    input_series:
      - series: teardown_blocked_oldest_age_seconds{cluster_id="a", cause="finalizer-pending", pod="1"}
        values: 0+60x70
      - series: teardown_blocked_oldest_age_seconds{cluster_id="a", cause="finalizer-pending", pod="2"}
        values: 0+60x70
      - series: teardown_blocked_oldest_age_seconds{cluster_id="a", cause="approval-needed", pod="1"}
        values: 0+60x70
      - series: teardown_blocked_oldest_age_seconds{cluster_id="a", cause="forbidden", pod="1"}
        values: 0x70
    alert_rule_test:
      - { alertname: TeardownBlocked, eval_time: 14m }
      - alertname: TeardownBlocked
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, cluster_id: a, cause: finalizer-pending }
            exp_annotations:
              summary: A teardown has been blocked by finalizer-pending for 20m 0s.
              description: Run "teardown list --cause finalizer-pending", then "teardown status ID" for the ways out.
      - { alertname: TeardownAwaitsApproval, eval_time: 59m }
      - alertname: TeardownAwaitsApproval
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, cluster_id: a }
            exp_annotations:
              summary: A plan has waited for approval for 1h 5m 0s.
              description: Run "teardown list --cause approval-needed", then approve or abort it.

  - name: one worker that can read is enough
    interval: 1m
    input_series:
      - series: teardown_blocked_read_ok{cluster_id="a", pod="1"}
        values: 0x30
      - series: teardown_blocked_read_ok{cluster_id="a", pod="2"}
        values: 1x10 0x20
    alert_rule_test:
      - { alertname: TeardownBlockedUnknown, eval_time: 10m }
      - alertname: TeardownBlockedUnknown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, cluster_id: a }
            exp_annotations:
              summary: No worker can count the blocked teardowns, so TeardownBlocked cannot fire.
              description: The workers' logs give the reason, under "cannot count the blocked teardowns".

  - name: a forced release and an incomplete end are told for an hour
    interval: 1m
    input_series:
      - series: teardown_forced_releases_total{cluster_id="a", type="teardown"}
        values: 0x10 1x90
      - series: teardown_finished_total{cluster_id="a", type="prune", outcome="incomplete"}
        values: 0x10 1x90
      - series: teardown_finished_total{cluster_id="a", type="teardown", outcome="clean"}
        values: 0+1x100
    alert_rule_test:
      - { alertname: TeardownForced, eval_time: 9m }
      - alertname: TeardownForced
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: info, cluster_id: a }
            exp_annotations:
              summary: A finalizer was removed, or a pod deleted, by force in the last hour.
              description: The workers' logs name the teardown, under "forced a release". Its receipt says what may have leaked.
      - { alertname: TeardownForced, eval_time: 90m }
      - { alertname: TeardownIncomplete, eval_time: 9m }
      - alertname: TeardownIncomplete
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: info, cluster_id: a, type: prune }
            exp_annotations:
              summary: A prune workflow ended with things left in the last hour.
              description: The workers' logs hold its receipt, under "teardown finished".

  - name: one watcher in sync is enough
    interval: 1m
    input_series:
      - series: teardown_watcher_staleness_seconds{cluster_id="a", pod="1"}
        values: 0+60x30
      - series: teardown_watcher_staleness_seconds{cluster_id="a", pod="2"}
        values: 0x10 60+60x20
    alert_rule_test:
      - { alertname: TeardownWatcherStale, eval_time: 10m }
      - alertname: TeardownWatcherStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, cluster_id: a }
            exp_annotations:
              summary: The watcher has been out of sync for 10m 0s, and may be missing deletions.
              description: Its /readyz names the kinds, and its log the reason.

  - name: a CRD may take a while to be installed
    interval: 1m
    input_series:
      - series: teardown_watcher_unwatched_kinds{cluster_id="a"}
        values: 1x30
    alert_rule_test:
      - { alertname: TeardownKindsUnwatched, eval_time: 10m }
      - alertname: TeardownKindsUnwatched
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, cluster_id: a }
            exp_annotations:
              summary: The watcher cannot find some kinds of its config, so nothing is done for them.
              description: Its log names them, under "a kind cannot be watched yet". Install the CRD, or correct the config.

  - name: a role is missed once its last process is unready or has gone
    interval: 1m
    input_series:
      - series: teardown_ready{cluster_id="a", role="worker", pod="1"}
        values: 0x40
      - series: teardown_ready{cluster_id="a", role="worker", pod="2"}
        values: 1x10 0x10 1x20
      - series: teardown_ready{cluster_id="a", role="watcher", pod="3"}
        values: 1x25 stale
    alert_rule_test:
      - { alertname: TeardownNotReady, eval_time: 10m }
      - alertname: TeardownNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, cluster_id: a, role: worker }
            exp_annotations:
              summary: No worker is ready, so deletions wait.
              description: See whether it runs, and what its /readyz says.
      - { alertname: TeardownNotReady, eval_time: 28m }
      - alertname: TeardownNotReady
        eval_time: 35m
        exp_alerts:
          - exp_labels: { severity: critical, cluster_id: a, role: watcher }
            exp_annotations:
              summary: No watcher is ready, so deletions wait.
              description: See whether it runs, and what its /readyz says.

  - name: failures matter when nothing gets through
    interval: 1m
    input_series:
      - series: teardown_notifications_total{cluster_id="a", result="failed"}
        values: 0+1x70
      - series: teardown_notifications_total{cluster_id="a", result="delivered"}
        values: 0+1x25 25x45
      - series: teardown_notifications_total{cluster_id="a", result="dropped"}
        values: 0x60 1x10
    alert_rule_test:
      - { alertname: TeardownWebhookFailing, eval_time: 25m }
      - alertname: TeardownWebhookFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: warning, cluster_id: a }
            exp_annotations:
              summary: Every call to the webhook fails.
              description: The workers' logs give the reason, under "cannot notify the webhook".
      - { alertname: TeardownNotificationsDropped, eval_time: 55m }
      - alertname: TeardownNotificationsDropped
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, cluster_id: a }
            exp_annotations:
              summary: A notification was given up on in the last hour.
              description: The workers' logs name the teardown, under "gave up on a notification".
