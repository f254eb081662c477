# Alert rules for Prometheus. The chart wraps this file in a PrometheusRule.
#
# An installation is told from another by the scrape's namespace and job labels.
# A job of deliver's is job_id.
groups:
  - name: deliver-server
    rules:
      # The first half needs no particular name for the scrape, and sees a target that vanished.
      # The second sees a server that never came up, or has been down for over a day.
      - alert: DeliverDown
        expr: |
          (
            group by (namespace, job) (last_over_time(deliver_log_capacity_bytes[1d]))
            unless group by (namespace, job) (deliver_log_capacity_bytes)
          )
          or max by (namespace, job) (up{job=~"(.+-)?deliver"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: deliver does not answer.
          description: Senders cannot push, and nothing is delivered. See the server's log.

      - alert: DeliverIntakeRefusing
        expr: |
          sum by (namespace, job, dataset) (rate(deliver_ingest_requests_total{code=~"429|5.."}[5m]))
          / sum by (namespace, job, dataset) (rate(deliver_ingest_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Intake turns away {{ $value | humanizePercentage }} of the pushes to {{ $labels.dataset }}.
          description: Senders must keep these records until it recovers. The replies give the cause.

      - alert: DeliverEngineRestarting
        expr: sum by (namespace, job, engine) (increase(deliver_engine_restarts_total[15m])) > 3
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.engine }} engine keeps restarting.
          description: Nothing is lost, but delivery is slower. The server's log gives each cause.

  - name: deliver-log
    rules:
      # The log's size says nothing, since a healthy log keeps old records until it needs the room.
      - alert: DeliverLogFillingUp
        expr: |
          min by (namespace, job) (deliver_log_time_until_full_seconds) < 6 * 3600
          or max by (namespace, job) (deliver_log_needed_bytes / deliver_log_capacity_bytes) > 0.75
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Records that jobs still need are filling the log.
          description: Mend the job that lags, skip its backlog, or give the log more space.

      - alert: DeliverLogAlmostFull
        expr: min by (namespace, job) (deliver_log_time_until_full_seconds) < 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Intake will refuse records in {{ $value | humanizeDuration }}.
          description: Mend the job that lags, skip its backlog, or give the log more space.

      - alert: DeliverLogStopped
        expr: max by (namespace, job, dataset) (deliver_log_stopped) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The log of {{ $labels.dataset }} refuses writes after a disk error.
          description: It resumes by itself once the disk works.

  - name: deliver-jobs
    rules:
      - alert: DeliverJobFailing
        expr: max by (namespace, job, job_id) (deliver_job_failing_seconds and deliver_job_enabled == 1) > 600
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_id }} has been failing for {{ $value | humanizeDuration }}.
          description: Its records wait in the log. The job's error_message gives the cause.

      - alert: DeliverJobDisabled
        expr: max by (namespace, job, job_id) (deliver_job_auto_disabled) == 1
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_id }} was disabled for failing.
          description: Its records go on filling the log. Mend the cause in its error_message, and enable it.

      # A healthy job's lag reaches its upload interval, which is at most 5 minutes.
      - alert: DeliverJobLagging
        expr: max by (namespace, job, job_id) (deliver_job_lag_seconds and deliver_job_enabled == 1) > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job_id }} is {{ $value | humanizeDuration }} behind.
          description: If it is not failing too, its destination or the server is too slow for the traffic.

      # Damage is often found at a start, so a series may be above 0 at its first scrape.
      - alert: DeliverRecordsLost
        expr: |
          sum by (namespace, job, job_id) (
            (deliver_job_records_total{fate="lost"} unless deliver_job_records_total{fate="lost"} offset 1h)
            or increase(deliver_job_records_total{fate="lost"}[1h])
          ) > 0
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job_id }} lost records.
          description: Its ledger gives the count and the cause, under lost_by.

      - record: job_id_fate:deliver_job_records:increase15m
        expr: sum by (namespace, job, job_id, fate) (increase(deliver_job_records_total{fate=~"delivered|filtered|held"}[15m]))

      # A share of under 100 records is noise, so it is left out.
      - record: job_id_fate:deliver_job_records:share15m
        expr: |
          job_id_fate:deliver_job_records:increase15m
          / ignoring (fate) group_left ()
          (sum without (fate) (job_id_fate:deliver_job_records:increase15m) >= 100)

      - record: job_id_fate:deliver_job_records:share15m_change
        expr: |
          job_id_fate:deliver_job_records:share15m
          - avg_over_time(job_id_fate:deliver_job_records:share15m[6h] offset 30m)

      # A fall matters too: a filter that stops matching lets through what it kept back.
      - alert: DeliverFilteredShareJumped
        expr: abs(job_id_fate:deliver_job_records:share15m_change{fate="filtered"}) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The share of records that job {{ $labels.job_id }} filters out moved by {{ $value | humanizePercentage }}.
          description: If its SQL did not change, a sender may have renamed or dropped a field. Replay what was missed while the log has it.

      # A job with no history is compared with 0.
      - alert: DeliverHeldShareJumped
        expr: |
          (
            job_id_fate:deliver_job_records:share15m_change{fate="held"}
            or job_id_fate:deliver_job_records:share15m{fate="held"}
          ) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The share of records that job {{ $labels.job_id }} holds rose by {{ $value | humanizePercentage }}.
          description: Read the reasons in its held records, mend the sender or the SQL, and redrive them.
