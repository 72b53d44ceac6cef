# Unit tests for `promtool test rules`.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: an event waits for more than five minutes
    interval: 1m
    input_series:
      - {series: 'linklens_notification_delay_seconds{instance="a", receiver="pager"}', values: 0+60x10 0x10}
      - {series: 'linklens_notification_delay_seconds{instance="b", receiver="pager"}', values: 0+60x10 0x10}
      - {series: 'linklens_notification_delay_seconds{instance="a", receiver="chat"}', values: 0 60 0x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: LinklensNotificationsStuck}
      - eval_time: 7m
        alertname: LinklensNotificationsStuck
        exp_alerts:
          - exp_labels: {receiver: pager, severity: critical}
            exp_annotations:
              summary: "pager: an event has waited for 7m 0s"
              description: Pages are kept, and sent once the receiver takes them. The service's log has the cause.
      - {eval_time: 18m, alertname: LinklensNotificationsStuck}

  - name: the failures of all replicas add up, and a short hiccup is no cause for alarm
    interval: 1m
    input_series:
      - {series: 'linklens_notification_failures_total{instance="a", receiver="pager"}', values: 0+0.5x20}
      - {series: 'linklens_notification_failures_total{instance="b", receiver="pager"}', values: 0+0.5x20}
      - {series: 'linklens_notification_failures_total{instance="a", receiver="chat"}', values: 0x10 6x10}
    alert_rule_test:
      - eval_time: 16m
        alertname: LinklensNotificationsFailing
        exp_alerts:
          - exp_labels: {receiver: pager, severity: warning}
            exp_annotations:
              summary: "pager: attempts to send keep failing"
              description: Pages come late. The service's log has the cause.
