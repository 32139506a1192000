# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: steady rejections fire, and the few that learning costs do not
    interval: 1m
    input_series:
      - {series: 'throttle_admissions_total{host="a",instance="1"}', values: 0+100x40}
      - {series: 'throttle_admissions_total{host="a",instance="2"}', values: 0+100x40}
      - {series: 'throttle_rejections_total{host="a",instance="1"}', values: 0+20x40}
      - {series: 'throttle_admissions_total{host="b"}', values: 0+100x40}
      - {series: 'throttle_rejections_total{host="b"}', values: 0+1x40}
      - {series: 'throttle_admissions_total{host="idle"}', values: 0x40}
      - {series: 'throttle_rejections_total{host="idle"}', values: 0x40}
    alert_rule_test:
      - {alertname: ThrottleRejections, eval_time: 5m, exp_alerts: []}
      - alertname: ThrottleRejections
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, host: a}
            exp_annotations:
              summary: a rejects 10% of requests
              description: Something else may be spending the same quota. State the limit in a rule, or share a store between instances.

  - name: lasting refusals fire, and a single one or those of Allow do not
    interval: 1m
    input_series:
      - {series: 'throttle_refusals_total{host="a",reason="deadline"}', values: 0+1x40}
      - {series: 'throttle_refusals_total{host="a",reason="not-now"}', values: 0+99x40}
      - {series: 'throttle_refusals_total{host="b",reason="deadline"}', values: 0x17 1x20}
    alert_rule_test:
      - {alertname: ThrottleRefusals, eval_time: 5m, exp_alerts: []}
      - alertname: ThrottleRefusals
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, host: a, reason: deadline}
            exp_annotations:
              summary: Calls to a fail without being sent (deadline)
              description: Callers cannot wait as long as the limit needs. Send less, raise the limit or allow longer waits.

  - name: a standing queue fires, and one that drains does not
    interval: 1m
    input_series:
      - {series: 'throttle_queued_requests{host="a",quota="plan"}', values: 5x40}
      - {series: 'throttle_queued_requests{host="b",quota="plan"}', values: 900x15 0 900x25}
    alert_rule_test:
      - {alertname: ThrottleBacklog, eval_time: 20m, exp_alerts: []}
      - alertname: ThrottleBacklog
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, host: a, quota: plan}
            exp_annotations:
              summary: The queue for plan at a does not empty
              description: Demand has been above the limit for half an hour. More instances will not help if they share the quota.

  - name: a long pause fires, and short ones do not
    interval: 1m
    input_series:
      - {series: 'throttle_pause_remaining_seconds{host="a",quota="(provider)"}', values: 3600-60x40}
      - {series: 'throttle_pause_remaining_seconds{host="b",quota="(provider)"}', values: 60x40}
    alert_rule_test:
      - {alertname: ThrottleLongPause, eval_time: 0m, exp_alerts: []}
      - alertname: ThrottleLongPause
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, host: a, quota: (provider)}
            exp_annotations:
              summary: a has paused calls for another 50m 0s
              description: The provider asked for the pause. Calls wait it out, or fail if they cannot.

  - name: a failing store fires once for all hosts
    interval: 1m
    input_series:
      - {series: 'throttle_errors_total{host="a",reason="store"}', values: 0+1x40}
      - {series: 'throttle_errors_total{host="b",reason="store"}', values: 0+1x40}
      - {series: 'throttle_errors_total{host="a",reason="discover"}', values: 3x40}
    alert_rule_test:
      - {alertname: ThrottleErrors, eval_time: 5m, exp_alerts: []}
      - alertname: ThrottleErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, reason: store}
            exp_annotations:
              summary: The budget's store calls keep failing
              description: Limits may be out of date, or not shared between instances. The program's log has the error.
