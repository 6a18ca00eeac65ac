# For `promtool test rules`: each rule fires when it should, and not before.
rule_files:
  - ../../packaging/alerts.yml
tests:
  - name: a shard that stays down, and not one that is back at once
    interval: 1m
    input_series:
      - series: ruvio_shard_up{instance="a", shard="0"}
        values: 1 0 0 0
      - series: ruvio_shard_up{instance="a", shard="1"}
        values: 1 1 0 1
    alert_rule_test:
      - alertname: RuvioShardDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, shard: "0"}
            exp_annotations: {summary: Shard 0 at a is not serving}

  - name: a restart is told for a quarter of an hour
    interval: 1m
    input_series:
      - series: ruvio_worker_restarts_total{instance="a", shard="0"}
        values: 0 0 1x30
    alert_rule_test:
      - alertname: RuvioWorkerRestarted
        eval_time: 1m
        exp_alerts: []
      - alertname: RuvioWorkerRestarted
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, shard: "0"}
            exp_annotations: {summary: The worker of shard 0 at a died and was restarted}
      - alertname: RuvioWorkerRestarted
        eval_time: 20m
        exp_alerts: []

  - name: either fault of the disk
    interval: 1m
    input_series:
      - series: ruvio_persistence_write_failed{instance="a", shard="0"}
        values: 0 1 0 0
      - series: ruvio_persistence_sync_failed{instance="a", shard="0"}
        values: 0 0 0 1
    alert_rule_test:
      - alertname: RuvioMisconf
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, shard: "0"}
            exp_annotations: {summary: Shard 0 at a refuses writes with MISCONF}
      - alertname: RuvioMisconf
        eval_time: 2m
        exp_alerts: []
      - alertname: RuvioMisconf
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, shard: "0"}
            exp_annotations: {summary: Shard 0 at a refuses writes with MISCONF}

  - name: checkpoints that go on failing
    interval: 1m
    input_series:
      - series: ruvio_checkpoint_last_failed{instance="a", shard="0"}
        values: 1x6
    alert_rule_test:
      - alertname: RuvioCheckpointsFail
        eval_time: 4m
        exp_alerts: []
      - alertname: RuvioCheckpointsFail
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, shard: "0"}
            exp_annotations: {summary: Shard 0 at a cannot take a checkpoint}

  - name: a replica is either behind or cut off
    interval: 1m
    input_series:
      - series: ruvio_replication_link_up{instance="a", shard="0"}
        values: 1x4
      - series: ruvio_replication_lag_seconds{instance="a", shard="0"}
        values: 0 30x3
      - series: ruvio_replication_link_up{instance="a", shard="1"}
        values: 1 0x3
      - series: ruvio_replication_lag_seconds{instance="a", shard="1"}
        values: 0+60x4
    alert_rule_test:
      - alertname: RuvioReplicaLag
        eval_time: 2m
        exp_alerts: []
      - alertname: RuvioReplicaLag
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, shard: "0"}
            exp_annotations: {summary: Shard 0 at a is 30s behind its primary}
      - alertname: RuvioReplicaLinkDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, shard: "1"}
            exp_annotations: {summary: Shard 1 at a is not following its primary}

  - name: a full server, unless it is a cache
    interval: 1m
    input_series:
      - series: ruvio_server_memory_used_bytes{instance="a"}
        values: 80 95x3
      - series: ruvio_server_memory_limit_bytes{instance="a", policy="noeviction"}
        values: 100x4
      - series: ruvio_server_memory_used_bytes{instance="b"}
        values: 100x4
      - series: ruvio_server_memory_limit_bytes{instance="b", policy="allkeys-lru"}
        values: 100x4
    alert_rule_test:
      - alertname: RuvioMemoryHigh
        eval_time: 2m
        exp_alerts: []
      - alertname: RuvioMemoryHigh
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The server at a has filled 95% of its memory budget}

  - name: a full shard
    interval: 1m
    input_series:
      - series: ruvio_memory_used_bytes{instance="a", shard="0"}
        values: 80 95x3
      - series: ruvio_memory_limit_bytes{instance="a", shard="0", policy="volatile-ttl"}
        values: 100x4
    alert_rule_test:
      - alertname: RuvioShardMemoryHigh
        eval_time: 2m
        exp_alerts: []
      - alertname: RuvioShardMemoryHigh
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, shard: "0"}
            exp_annotations: {summary: Shard 0 at a has filled 95% of its memory budget}
