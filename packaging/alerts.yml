# Prometheus alert rules for Ruvio. List this file under rule_files, and scrape every shard's port.
groups:
  - name: ruvio
    rules:
      - alert: RuvioShardDown
        expr: ruvio_shard_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Shard {{ $labels.shard }} at {{ $labels.instance }} is not serving

      - alert: RuvioWorkerRestarted
        expr: increase(ruvio_worker_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The worker of shard {{ $labels.shard }} at {{ $labels.instance }} died and was restarted

      - alert: RuvioMisconf
        expr: ruvio_persistence_write_failed + ruvio_persistence_sync_failed > 0
        labels: {severity: critical}
        annotations:
          summary: Shard {{ $labels.shard }} at {{ $labels.instance }} refuses writes with MISCONF

      - alert: RuvioCheckpointsFail
        expr: ruvio_checkpoint_last_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} at {{ $labels.instance }} cannot take a checkpoint

      - alert: RuvioReplicaLinkDown
        expr: ruvio_replication_link_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Shard {{ $labels.shard }} at {{ $labels.instance }} is not following its primary

      - alert: RuvioReplicaLag
        expr: ruvio_replication_lag_seconds > 10 and ruvio_replication_link_up == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} at {{ $labels.instance }} is {{ $value | humanizeDuration }} behind its primary

      # A cache that may evict any key is meant to be full.
      - alert: RuvioMemoryHigh
        expr: >
          ruvio_server_memory_used_bytes
            / ignoring (policy) ruvio_server_memory_limit_bytes{policy!~"allkeys-.*"} > 0.9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The server at {{ $labels.instance }} has filled {{ $value | humanizePercentage }} of its memory budget

      - alert: RuvioShardMemoryHigh
        expr: >
          ruvio_memory_used_bytes
            / ignoring (policy) ruvio_memory_limit_bytes{policy!~"allkeys-.*"} > 0.9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} at {{ $labels.instance }} has filled {{ $value | humanizePercentage }} of its memory budget
