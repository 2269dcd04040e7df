# Alerts for Prometheus, on what wpd-metrics.timer writes.
groups:
  - name: wpd
    rules:
      - alert: WpdDown
        expr: wpd_up == 0 or time() - node_textfile_mtime_seconds{file=~".*wpd.prom"} > 300
        for: 5m
        annotations:
          summary: "wpd on {{ $labels.instance }} does not answer"
      - alert: WpdStoreUnhealthy
        expr: wpd_store_healthy == 0
        for: 2m
        annotations:
          summary: "wpd on {{ $labels.instance }} cannot write its store, or only slowly"
      - alert: WpdBacklogOld
        expr: wpd_oldest_job_age_seconds > 3600 and wpd_paused == 0
        for: 10m
        annotations:
          summary: "A job of pool {{ $labels.pool }} has been queued for more than an hour"
      - alert: WpdJobsFailing
        expr: >
          sum without (state) (increase(wpd_jobs_ended_total{state=~"failed|timed_out"}[15m]))
          > 0.1 * sum without (state) (increase(wpd_jobs_ended_total[15m]))
        for: 15m
        annotations:
          summary: "More than a tenth of the jobs of pool {{ $labels.pool }} fail"
      # A job that has retries left does not end, so WpdJobsFailing misses this. The rule reads gauges and no
      # rates, because a back-off can pass an hour without an attempt. It takes two jobs, as one may just be bad.
      # - After a restart the count of failures is lost, so it is enough that nothing has succeeded since.
      # - The windows of five minutes bridge a restart, and the moments when the jobs are being tried.
      # - Behind a long queue, the jobs that are to be retried are queued and no longer count as retrying.
      - alert: WpdOutage
        expr: |
          (
            max_over_time(wpd_jobs_retrying[5m]) >= 2 and ignoring (state) (
              last_over_time(wpd_failures_in_a_row[5m]) >= 2
              or ignoring (state) last_over_time(wpd_jobs_ended_total{state="succeeded"}[5m]) == 0
            )
            or wpd_failures_in_a_row >= 20 and wpd_jobs_queued > 0
          ) unless wpd_paused == 1
        for: 10m
        annotations:
          summary: "Every attempt in pool {{ $labels.pool }} fails"
      - alert: WpdJobsRejected
        expr: increase(wpd_jobs_rejected_total[10m]) > 0
        annotations:
          summary: "The queue of pool {{ $labels.pool }} is full, and refuses jobs"
      - alert: WpdWorkerLeaked
        expr: wpd_workers{state="leaked"} > 0
        for: 10m
        annotations:
          summary: "A worker of pool {{ $labels.pool }} is stuck, as on a dead mount"
      - alert: WpdHandlerFailing
        expr: wpd_handler_failing == 1
        for: 5m
        annotations:
          summary: "The handler of pool {{ $labels.pool }} does not start"
