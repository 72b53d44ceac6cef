# Unit tests for `promtool test rules`. Two replicas report the network that alerts, and it alerts once.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: a feed is silent after three windows, but at least five minutes
    interval: 1m
    input_series:
      - {series: 'linklens_last_received_timestamp_seconds{instance="a", network="core"}', values: 0x39 stale 0x8 3000+60x10}
      - {series: 'linklens_last_received_timestamp_seconds{instance="b", network="core"}', values: 0x39 stale}
      - {series: 'linklens_window_seconds{instance="a", network="core"}', values: 600x39 stale 600x20}
      - {series: 'linklens_window_seconds{instance="b", network="core"}', values: 600x39 stale}
      - {series: 'linklens_last_received_timestamp_seconds{instance="a", network="quick"}', values: -240+60x60}
      - {series: 'linklens_window_seconds{instance="a", network="quick"}', values: 10x60}
      - {series: 'linklens_last_received_timestamp_seconds{instance="a", network="abilene-demo"}', values: 0x60}
      - {series: 'linklens_window_seconds{instance="a", network="abilene-demo"}', values: 600x60}
      - {series: 'linklens_window_seconds{instance="a", network="only-imported"}', values: 600x60}
    alert_rule_test:
      - {eval_time: 32m, alertname: LinklensFeedSilent}
      # The scrape at 40 minutes failed.
      - eval_time: 41m
        alertname: LinklensFeedSilent
        exp_alerts:
          - exp_labels: {network: core, severity: critical}
            exp_annotations:
              summary: "core: no data for 41m 0s"
              description: Nothing is being scored. Check the sender, or delete the network if its feed has ended.
              console: /#/networks/core
      - {eval_time: 56m, alertname: LinklensFeedSilent}

  - name: many links stay missing
    interval: 1m
    input_series:
      - {series: 'linklens_missing_links{instance="a", network="core"}', values: 10x30}
      - {series: 'linklens_missing_links{instance="b", network="core"}', values: 10x30}
      - {series: 'linklens_links{instance="a", network="core"}', values: 40x30}
      - {series: 'linklens_links{instance="b", network="core"}', values: 40x30}
      - {series: 'linklens_missing_links{instance="a", network="few"}', values: 8x30}
      - {series: 'linklens_links{instance="a", network="few"}', values: 40x30}
      - {series: 'linklens_missing_links{instance="a", network="one-poll"}', values: 0x9 40x10 0x10}
      - {series: 'linklens_links{instance="a", network="one-poll"}', values: 40x30}
      - {series: 'linklens_missing_links{instance="a", network="empty"}', values: 0x30}
      - {series: 'linklens_links{instance="a", network="empty"}', values: 0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: LinklensLinksMissing
        exp_alerts:
          - exp_labels: {network: core, severity: warning}
            exp_annotations:
              summary: "core: 25% of the links have no value"
              description: The others are still scored. Check the poller, or retire the links that are gone.
              console: /#/networks/core

  - name: a retrain fails
    interval: 1m
    input_series:
      - {series: 'linklens_retrain_failing{instance="a", network="core"}', values: 0 1x9 0x10}
      - {series: 'linklens_retrain_failing{instance="b", network="core"}', values: 0 1x9 0x10}
      - {series: 'linklens_model_pinned{instance="a", network="core"}', values: 0x20}
      - {series: 'linklens_model_pinned{instance="b", network="core"}', values: 0x20}
      - {series: 'linklens_retrain_failing{instance="a", network="pinned"}', values: 1x20}
      - {series: 'linklens_model_pinned{instance="a", network="pinned"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 0m, alertname: LinklensRetrainFailed}
      - eval_time: 1m
        alertname: LinklensRetrainFailed
        exp_alerts:
          - exp_labels: {network: core, severity: warning}
            exp_annotations:
              summary: "core: the last retrain failed"
              description: The previous model stays in use. The network's retrain_error has the cause.
              console: /#/networks/core
      - {eval_time: 17m, alertname: LinklensRetrainFailed}

  - name: a network cannot score, for longer than one window
    interval: 1m
    input_series:
      - {series: 'linklens_cannot_score{instance="a", network="core"}', values: 1x20}
      - {series: 'linklens_cannot_score{instance="a", network="once"}', values: 1x10 0x10}
    alert_rule_test:
      - eval_time: 16m
        alertname: LinklensCannotScore
        exp_alerts:
          - exp_labels: {network: core, severity: critical}
            exp_annotations:
              summary: "core: data arrive, but cannot be scored"
              description: The network's state.failure has the cause, and the service's log has the details.
              console: /#/networks/core

  - name: a model is overdue, unless it is young, pinned, offline or just released
    interval: 5m
    input_series:
      - {series: 'linklens_last_window_timestamp_seconds{instance="a", network="core"}', values: 864000x13}
      - {series: 'linklens_model_timestamp_seconds{instance="a", network="core"}', values: 0x13}
      - {series: 'linklens_next_retrain_timestamp_seconds{instance="a", network="core"}', values: 950400x13}
      - {series: 'linklens_window_seconds{instance="a", network="core"}', values: 600x13}
      - {series: 'linklens_last_window_timestamp_seconds{instance="b", network="core"}', values: 864000x13}
      - {series: 'linklens_model_timestamp_seconds{instance="b", network="core"}', values: 0x13}
      - {series: 'linklens_next_retrain_timestamp_seconds{instance="b", network="core"}', values: 950400x13}
      - {series: 'linklens_window_seconds{instance="b", network="core"}', values: 600x13}
      - {series: 'linklens_last_window_timestamp_seconds{network="young"}', values: 604200x13}
      - {series: 'linklens_model_timestamp_seconds{network="young"}', values: 0x13}
      - {series: 'linklens_next_retrain_timestamp_seconds{network="young"}', values: 604800x13}
      - {series: 'linklens_window_seconds{network="young"}', values: 600x13}
      - {series: 'linklens_last_window_timestamp_seconds{network="pinned-or-offline"}', values: 864000x13}
      - {series: 'linklens_model_timestamp_seconds{network="pinned-or-offline"}', values: 0x13}
      - {series: 'linklens_window_seconds{network="pinned-or-offline"}', values: 600x13}
      - {series: 'linklens_last_window_timestamp_seconds{network="released"}', values: 864000x13}
      - {series: 'linklens_model_timestamp_seconds{network="released"}', values: 0x13}
      - {series: 'linklens_next_retrain_timestamp_seconds{network="released"}', values: 604800x13}
      - {series: 'linklens_window_seconds{network="released"}', values: 600x13}
    alert_rule_test:
      - eval_time: 61m
        alertname: LinklensRetrainOverdue
        exp_alerts:
          - exp_labels: {network: core, severity: warning}
            exp_annotations:
              summary: "core: the model is 10d 0h 0m 0s old"
              description: Retrains fail or find too few windows. Look for gaps and for periods excluded from training.
              console: /#/networks/core

  - name: a loss that needs mending warns at once, and a harmless drop never
    interval: 1m
    input_series:
      - {series: 'linklens_lost_samples_total{network="core", reason="future"}', values: 0x5 40x30}
      - {series: 'linklens_lost_samples_total{network="core", reason="late"}', values: 7x36}
      - {series: 'linklens_dropped_samples_total{network="core", reason="duplicate"}', values: 0+9x36}
    alert_rule_test:
      - {eval_time: 5m, alertname: LinklensSamplesLost}
      - eval_time: 7m
        alertname: LinklensSamplesLost
        exp_alerts:
          - exp_labels: {network: core, reason: future, severity: warning}
            exp_annotations:
              summary: "core: samples are lost as future"
              description: The network's state.losses has an example and the remedy.
              console: /#/networks/core/settings
      - {eval_time: 30m, alertname: LinklensSamplesLost}

  - name: the service is down when no replica answers, or none is found
    interval: 1m
    input_series:
      - {series: 'up{job="linklens", instance="a"}', values: 1 0x14 stale}
      - {series: 'up{job="linklens", instance="b"}', values: 1x4 0 1x3 0x5 stale _x4 1x2}
      - {series: 'up{job="other"}', values: 1x25}
    alert_rule_test:
      - {eval_time: 4m, alertname: LinklensDown}
      - {eval_time: 5m, alertname: LinklensDown}
      - eval_time: 12m
        alertname: LinklensDown
        exp_alerts: &down
          - exp_labels: {job: linklens, severity: critical}
            exp_annotations:
              summary: No replica of linklens answers
              description: The service has stopped, or it refuses Prometheus's token. The Targets page says which.
      - {eval_time: 17m, alertname: LinklensDown, exp_alerts: *down}
      - {eval_time: 21m, alertname: LinklensDown}

  - name: the database is unavailable for more than a moment
    interval: 1m
    input_series:
      - {series: 'linklens_database_up{job="linklens", instance="a"}', values: 1 0 1 0x4 1x10}
      - {series: 'linklens_database_up{job="linklens", instance="b"}', values: 1 0 1 0x4 1x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: LinklensDatabaseUnavailable}
      - eval_time: 4m
        alertname: LinklensDatabaseUnavailable
        exp_alerts:
          - exp_labels: {job: linklens, severity: critical}
            exp_annotations:
              summary: The database is full, locked or gone for 2 of linklens's replicas
              description: Senders get a 503 and must try again. The service's log has the cause.
      - {eval_time: 14m, alertname: LinklensDatabaseUnavailable}
