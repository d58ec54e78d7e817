# Every node reports on all sources, sinks and partitions, so those rules take the worst figure within a job. Give each
# cluster a job of its own.
groups:
  - name: waltide
    rules:
      - alert: WaltideSlotGrowing
        expr: |
          max by (job, pipeline, source) (waltide_source_wal_held_bytes) > 1024^3
          and max by (job, pipeline, source) (deriv(waltide_source_wal_held_bytes[15m])) > 0
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: The slot of source {{ $labels.source }} holds {{ $value | humanize1024 }}B of WAL, and it is growing.
          fix: Resume or fix the source, or end the database's oldest transaction. See `waltide status`.

      - alert: WaltideSinkStalled
        expr: |
          max by (job, pipeline, sink) (waltide_sink_lag_seconds) > 300
          and max by (job, pipeline, sink) (deriv(waltide_sink_lag_seconds[5m])) > 0.5
          unless max by (job, pipeline, sink) (waltide_sink_state{state="paused"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Sink {{ $labels.sink }} is {{ $value | humanizeDuration }} behind, and is making little or no progress.
          fix: "`waltide status` shows its error and the remedy."

      # The two rules on lag are silent about a sink whose lag no node can measure.
      - alert: WaltideSinkLagUnknown
        expr: |
          max by (job, pipeline, sink) (waltide_sink_healthy)
          unless max by (job, pipeline, sink) (waltide_sink_lag_events)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The lag of sink {{ $labels.sink }} cannot be measured.
          fix: "`waltide cluster status` shows which partitions have no leader."

      - alert: WaltideRetentionOvertakingSink
        expr: max by (job, pipeline, sink) (waltide_sink_retention_used_ratio) > 0.5
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Sink {{ $labels.sink }} has used {{ $value | humanizePercentage }} of the retention, and loses events at 100%.
          fix: Get the sink going, or raise its source's `retention`.

      - alert: WaltidePartitionsUnderReplicated
        expr: max by (job) (waltide_cluster_under_replicated_partitions) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} partitions have a replica that is not in sync."
          fix: "`waltide cluster status` shows which node is missing."

      - alert: WaltideDiskFilling
        expr: |
          waltide_disk_free_bytes / waltide_disk_size_bytes < 0.1
          or waltide_disk_free_bytes / waltide_disk_size_bytes < 0.4
            and predict_linear(waltide_disk_free_bytes[1h], 12 * 3600) < 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The data disk of {{ $labels.instance }} is filling, with {{ $value | humanizePercentage }} free.
          fix: Lower the retention, grow the disk, or add a node and run `waltide cluster rebalance`.

      # The rules above are silent about a process that is down, while its slot keeps growing.
      - alert: WaltideNodeDown
        expr: up{job=~"waltide.*"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          fix: Start it. A source's database keeps WAL for as long as no node runs that source.

      - alert: WaltideSourceFailing
        expr: min by (job, pipeline, source) (waltide_source_healthy) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Source {{ $labels.source }}, or one of its tables, has an error.
          fix: "`waltide status` shows the error and the remedy."
