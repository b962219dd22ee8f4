# Prometheus rules. The first takes any job whose name holds "director".
groups:
  - name: director
    rules:
      - alert: DirectorUnreachable
        expr: up{job=~".*director.*"} == 0 or absent(up{job=~".*director.*"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: director {{ $labels.instance }} does not answer
          description: Look at its log. If it stays away for longer than a source keeps its history, a new copy is needed.

      - alert: DirectorComponentDown
        expr: director_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The {{ $labels.kind }} {{ $labels.name }} does not work
          description: director status gives the reason and the remedy.

      - alert: DirectorLagging
        expr: director_lag_seconds > 300 unless on (job, instance, kind, name) director_next_run_timestamp_seconds
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.kind }} {{ $labels.name }} is {{ $value | humanizeDuration }} behind
          description: director status shows which target sets the pace.

      - alert: DirectorDeadLetters
        expr: director_dead_letters > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} records could not be delivered"
          description: See director dead-letters list, mend the cause, and replay them.

      - alert: DirectorDeadLettersNearlyFull
        expr: director_dead_letter_bytes / director_dead_letter_limit_bytes > 0.8
        labels: { severity: critical }
        annotations:
          summary: Dead letters take {{ $value | humanizePercentage }} of their limit
          description: At the limit, inputs wait. Replay or purge the letters, or raise director.dead_letter_limit.

      - alert: DirectorQueueNearlyFull
        expr: director_queue_bytes / director_queue_limit_bytes > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The queue of {{ $labels.name }} takes {{ $value | humanizePercentage }} of its limit
          description: At the limit, its inputs wait. Mend the target, or run it more often.

      - alert: DirectorConfigRefused
        expr: director_config_applied == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: director {{ $labels.instance }} has refused its new config, and runs the old one
          description: director reload gives the reason. Mend it before the next restart, which has no old config to run.

      - alert: DirectorDrift
        expr: director_drift_documents > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} documents in {{ $labels.name }} are {{ $labels.difference }}"
          description: Run director verify --repair, and find out what else writes there.
