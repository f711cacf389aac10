# docs/monitoring.md says what to do for each alert.
# Every API replica reports the same levels of the ledger: hence max, not sum.
groups:
  - name: pagemill
    rules:
      - alert: PagemillApiDown
        expr: absent(pagemill_database_up)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Pagemill API answers Prometheus.

      - alert: PagemillDatabaseDown
        expr: max by (namespace) (pagemill_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Pagemill cannot reach a Postgres that takes writes.

      - alert: PagemillRedisDown
        expr: max by (namespace) (pagemill_redis_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Pagemill cannot write to Redis, so jobs are accepted but do not move.

      - alert: PagemillBucketNotOwned
        expr: max by (namespace) (pagemill_bucket_owned) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: This database does not own its bucket, and changes nothing in it.

      - alert: PagemillDiskFull
        expr: min by (namespace, path) (pagemill_disk_room_bytes) <= 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The disk of {{ $labels.path }} is nearly full, so new work is refused.

      - alert: PagemillCoordinatorDown
        expr: max by (namespace) (pagemill_sweep_age_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No coordinator is running, so no job begins or ends.

      - alert: PagemillNoWorkers
        expr: |
          max by (namespace, model) (pagemill_waiting_pages) > 0
          and max by (namespace, model) (pagemill_workers) == 0
        # Time for a node to be found and a model to load.
        for: 20m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} pages wait for {{ $labels.model }}, which has no ready worker."

      - alert: PagemillApiErrors
        expr: |
          sum by (namespace) (rate(pagemill_http_requests_total{status=~"5..", route!="/metrics"}[5m]))
          / sum by (namespace) (rate(pagemill_http_requests_total{route!="/metrics"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The API fails {{ $value | humanizePercentage }} of its requests.

      - alert: PagemillSidecarDown
        expr: pagemill_sidecar_up == 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: The model server of {{ $labels.instance }} does not answer.

      - alert: PagemillServerQuarantined
        # Over a range, so that a server that keeps returning and relapsing is reported too.
        expr: max by (namespace, model, server, reason) (max_over_time(pagemill_server_quarantined[2m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The model server {{ $labels.server }} is quarantined, because it {{ $labels.reason }}.

      - alert: PagemillSlotsIdle
        expr: |
          max by (namespace, model) (avg_over_time(pagemill_slots_in_use[10m]))
          / max by (namespace, model) (avg_over_time(pagemill_slots[10m])) < 0.7
          and max by (namespace, model) (min_over_time(pagemill_waiting_pages[10m]))
          > max by (namespace, model) (pagemill_slots)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pages wait, yet {{ $labels.model }} uses only {{ $value | humanizePercentage }} of its slots.

      - alert: PagemillBacklogOld
        expr: max by (namespace, model) (pagemill_oldest_waiting_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A page has waited {{ $value | humanizeDuration }} for {{ $labels.model }}.

      - alert: PagemillPagesFailing
        expr: |
          sum by (namespace, model) (increase(pagemill_pages_total{outcome="failed"}[15m]))
          / sum by (namespace, model) (increase(pagemill_pages_total{outcome=~"failed|succeeded"}[15m])) > 0.05
          and sum by (namespace, model) (increase(pagemill_pages_total{outcome="failed"}[15m])) >= 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} fails {{ $value | humanizePercentage }} of its pages."

      - alert: PagemillLeasesExpiring
        expr: sum by (namespace) (increase(pagemill_leases_expired_total[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Processes keep vanishing with work in hand.

      - alert: PagemillCoordinatorBehind
        expr: max by (namespace) (pagemill_coordinator_backlog) > 500
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs wait for a coordinator."

      - alert: PagemillWebhooksOverdue
        expr: max by (namespace) (pagemill_webhook_overdue_seconds) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A webhook has been due for {{ $value | humanizeDuration }}.

      - alert: PagemillOldSnapshot
        expr: max by (namespace) (pagemill_oldest_snapshot_seconds) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A transaction has been open for {{ $value | humanizeDuration }}, which slows claims.
