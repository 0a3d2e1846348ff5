# Example rules for Prometheus. Scrape https://NODE:7433/metrics with any user's login, as the job "hyades".
groups:
  - name: hyades
    rules:
      - alert: HyadesUnreachable
        expr: up{job="hyades"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: '{{ $labels.instance }} does not answer.'}
      - alert: HyadesNodeDown
        expr: max(hyades_nodes - hyades_nodes_alive) > 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: 'A node is down. Another failure may stop the cluster.'}
      - alert: HyadesZonesShort
        expr: max(hyades_zones_short) > 0
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: 'Some zones have been short of copies for half an hour.'}
      - alert: HyadesCopyBehind
        expr: hyades_copies_behind > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: '{{ $labels.instance }} cannot catch up. Its log says why.'}
      - alert: HyadesLogGrowing
        expr: max(hyades_log_bytes) > 64 * 2^20
        for: 5m
        labels: {severity: page}
        annotations: {summary: 'The commit log is at half of the size that stops writes.'}
      - alert: HyadesDamage
        expr: increase(hyades_scrub_failures_total[1d]) > 0
        for: 0m
        labels: {severity: page}
        annotations: {summary: 'A table is damaged in every copy.'}
      - alert: HyadesExtractFailing
        expr: max(hyades_extracts_failing) > 0
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: 'An extract is going stale. system.extracts says why.'}
      - alert: HyadesEngineStopped
        expr: max(hyades_engines_stopped) > 0
        for: 1m
        labels: {severity: ticket}
        annotations: {summary: 'An engine has stopped. system.engines says why.'}
      - alert: HyadesEngineLag
        expr: max(hyades_engine_lag_rows) > 1e6
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: 'An engine is falling behind its input.'}
      - alert: HyadesTableUnserved
        expr: hyades_tables_unserved > 0
        for: 1m
        labels: {severity: page}
        annotations: {summary: 'No node can answer for a table. /readyz on {{ $labels.instance }} names it.'}
      - alert: HyadesTableFailing
        expr: hyades_tables_failing > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: 'A copy on {{ $labels.instance }} cannot be read, or cannot apply its commits. Its log says why.'}
      - alert: HyadesSlowQueries
        expr: histogram_quantile(0.99, sum by (le) (rate(hyades_statement_duration_seconds_bucket{command="select"}[10m]))) > 10
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: 'One query in a hundred takes more than 10 seconds.'}
      - alert: HyadesMemory
        expr: hyades_process_resident_memory_bytes > 1.3 * hyades_memory_limit_bytes
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: '{{ $labels.instance }} uses well over its --memory.'}
      - alert: HyadesDisk
        expr: predict_linear(hyades_disk_free_bytes[6h], 86400) < 0
        for: 30m
        labels: {severity: page}
        annotations: {summary: 'The disk of {{ $labels.instance }} will be full within a day.'}
