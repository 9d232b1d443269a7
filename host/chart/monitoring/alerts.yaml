groups:
  - name: podballast
    rules:
      - alert: PodballastDown
        expr: absent(podballast_leader)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of podballast answers, so the pods under its budgets cannot be evicted or deleted.
      - alert: PodballastCannotDecide
        expr: sum(rate(podballast_decisions_total{mode="enforce", reason="Undecided"}[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: podballast refuses requests that it cannot decide. Its log and `podballast doctor` give the cause.
      - alert: PodballastHasNoLeader
        expr: sum(podballast_leader) == 0 and sum(podballast_enforcing) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: No replica holds the Lease, so statuses and deletion costs are not kept.
      - alert: PodballastWatchBroken
        expr: max(podballast_broken_watches) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A watch of podballast is broken, so each decision reads the API server.
      - alert: PodballastBudgetBlocks
        expr: >-
          min by (kind, namespace, name) (podballast_budget_blocked_seconds) > 900
          and sum by (kind, namespace, name) (increase(podballast_budget_refusals_total[5m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has had no slot for 15 minutes, and is holding up a drain or a rollout."
      - alert: PodballastSpreadIsFull
        expr: sum by (namespace, name) (increase(podballast_spread_unplaced_pods_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "WorkloadSpread {{ $labels.namespace }}/{{ $labels.name }} had no room for a pod, which now runs outside its subsets."
