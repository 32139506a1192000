groups:
  - name: throttle
    rules:
      - alert: ThrottleRejections
        expr: |
          sum without (instance) (rate(throttle_rejections_total[5m]))
            / sum without (instance) (rate(throttle_admissions_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} rejects {{ $value | humanizePercentage }} of requests"
          description: Something else may be spending the same quota. State the limit in a rule, or share a store between instances.

      - alert: ThrottleRefusals
        expr: |
          sum without (instance) (rate(throttle_refusals_total{reason!="not-now"}[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Calls to {{ $labels.host }} fail without being sent ({{ $labels.reason }})"
          description: Callers cannot wait as long as the limit needs. Send less, raise the limit or allow longer waits.

      - alert: ThrottleBacklog
        expr: |
          max without (instance) (min_over_time(throttle_queued_requests[5m])) > 0
        for: 25m
        labels:
          severity: warning
        annotations:
          summary: "The queue for {{ $labels.quota }} at {{ $labels.host }} does not empty"
          description: Demand has been above the limit for half an hour. More instances will not help if they share the quota.

      - alert: ThrottleLongPause
        expr: |
          max without (instance) (throttle_pause_remaining_seconds) > 300
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.host }} has paused calls for another {{ $value | humanizeDuration }}"
          description: The provider asked for the pause. Calls wait it out, or fail if they cannot.

      - alert: ThrottleErrors
        expr: |
          sum without (instance, host) (rate(throttle_errors_total[5m])) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The budget's {{ $labels.reason }} calls keep failing"
          description: Limits may be out of date, or not shared between instances. The program's log has the error.
