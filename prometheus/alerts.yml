# Example rules for the daemon's /metrics. They assume that its scrape job is called selector.
groups:
  - name: selector
    rules:
      - alert: SelectorDown
        expr: up{job="selector"} == 0 or selector_bandit_up == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: The daemon or one of its bandits does not answer. See its log.}
      - alert: SelectorFault
        expr: selector_findings{severity="fault"} > 0
        labels: {severity: warning}
        annotations: {summary: "The audit found {{ $labels.check }}. `selector audit` gives the fix."}
      - alert: SelectorGradesStopped
        expr: >
          sum by (bandit) (increase(selector_picks_total[1d])) >= 20
          and sum by (bandit) (increase(selector_grades_total[1d])) == 0
        for: 6h
        labels: {severity: critical}
        annotations: {summary: Sessions are picked and none is graded. Check the reward call.}
      - alert: SelectorManyVoids
        expr: >
          sum by (bandit) (increase(selector_voids_total[1h]))
          > 5 + 0.3 * sum by (bandit) (increase(selector_picks_total[1h]))
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Many sessions end with no grade. `selector status` shows who is resting.}
      - alert: SelectorAuditOverdue
        expr: time() - selector_last_audit_timestamp_seconds > 4 * 86400
        labels: {severity: warning}
        annotations: {summary: "No audit has been kept for four days. Check [audit] in selector.toml."}
      - alert: SelectorSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(selector_request_seconds_bucket{operation="select"}[30m]))) > 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: Selections take over a second. Check the disk.}
