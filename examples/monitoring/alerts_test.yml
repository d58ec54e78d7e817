# promtool test rules examples/monitoring/alerts_test.yml
rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: A large slot that grows alerts once. One that is small, or that shrinks, does not.
    interval: 1m
    input_series:
      - series: waltide_source_wal_held_bytes{job="waltide", instance="a", pipeline="store", source="shop"}
        values: 1073741824+107374183x40
      - series: waltide_source_wal_held_bytes{job="waltide", instance="b", pipeline="store", source="shop"}
        values: 1073741824+107374183x40
      - series: waltide_source_wal_held_bytes{job="waltide", instance="a", pipeline="store", source="small"}
        values: 1000+1000x40
      - series: waltide_source_wal_held_bytes{job="waltide", instance="a", pipeline="store", source="shrinking"}
        values: 9000000000-100000000x40
    alert_rule_test:
      - {eval_time: 10m, alertname: WaltideSlotGrowing, exp_alerts: []}
      - eval_time: 30m
        alertname: WaltideSlotGrowing
        exp_alerts:
          - exp_labels: {severity: critical, job: waltide, pipeline: store, source: shop}
            exp_annotations:
              summary: The slot of source shop holds 4GiB of WAL, and it is growing.
              fix: Resume or fix the source, or end the database's oldest transaction. See `waltide status`.

  - name: A sink whose oldest event only ages alerts. One that is paused, or catching up, does not.
    interval: 1m
    input_series:
      - series: waltide_sink_lag_seconds{job="waltide", instance="a", pipeline="store", sink="payment"}
        values: 0+60x20
      - series: waltide_sink_state{job="waltide", instance="a", pipeline="store", sink="payment", state="paused"}
        values: 0x20
      - series: waltide_sink_lag_seconds{job="waltide", instance="a", pipeline="store", sink="resting"}
        values: 0+60x20
      - series: waltide_sink_state{job="waltide", instance="a", pipeline="store", sink="resting", state="paused"}
        values: 1x20
      - series: waltide_sink_lag_seconds{job="waltide", instance="a", pipeline="store", sink="gaining"}
        values: 9000-100x20
    alert_rule_test:
      - {eval_time: 8m, alertname: WaltideSinkStalled, exp_alerts: []}
      - eval_time: 15m
        alertname: WaltideSinkStalled
        exp_alerts:
          - exp_labels: {severity: critical, job: waltide, pipeline: store, sink: payment}
            exp_annotations:
              summary: Sink payment is 15m 0s behind, and is making little or no progress.
              fix: "`waltide status` shows its error and the remedy."

  - name: A sink whose lag no node knows alerts. One node that knows it is enough.
    interval: 1m
    input_series:
      - series: waltide_sink_healthy{job="waltide", instance="a", pipeline="store", sink="payment"}
        values: 1x10
      - series: waltide_sink_healthy{job="waltide", instance="a", pipeline="store", sink="replica"}
        values: 1x10
      - series: waltide_sink_lag_events{job="waltide", instance="b", pipeline="store", sink="replica"}
        values: 0x10
    alert_rule_test:
      - eval_time: 8m
        alertname: WaltideSinkLagUnknown
        exp_alerts:
          - exp_labels: {severity: warning, job: waltide, pipeline: store, sink: payment}
            exp_annotations:
              summary: The lag of sink payment cannot be measured.
              fix: "`waltide cluster status` shows which partitions have no leader."

  - name: A sink that has used more than half of the retention alerts.
    interval: 1m
    input_series:
      - series: waltide_sink_retention_used_ratio{job="waltide", instance="a", pipeline="store", sink="payment"}
        values: 0.4x9 0.75x10
    alert_rule_test:
      - {eval_time: 9m, alertname: WaltideRetentionOvertakingSink, exp_alerts: []}
      - eval_time: 16m
        alertname: WaltideRetentionOvertakingSink
        exp_alerts:
          - exp_labels: {severity: critical, job: waltide, pipeline: store, sink: payment}
            exp_annotations:
              summary: Sink payment has used 75% of the retention, and loses events at 100%.
              fix: Get the sink going, or raise its source's `retention`.

  - name: Partitions that stay under-replicated alert. A restart does not.
    interval: 1m
    input_series:
      - series: waltide_cluster_under_replicated_partitions{job="waltide", instance="a"}
        values: 0 12 12 0 0 0 0 0 12x10
      - series: waltide_cluster_under_replicated_partitions{job="waltide", instance="b"}
        values: 0 12 12 0 0 0 0 0 12x10
    alert_rule_test:
      - {eval_time: 2m, alertname: WaltidePartitionsUnderReplicated, exp_alerts: []}
      - eval_time: 15m
        alertname: WaltidePartitionsUnderReplicated
        exp_alerts:
          - exp_labels: {severity: warning, job: waltide}
            exp_annotations:
              summary: 12 partitions have a replica that is not in sync.
              fix: "`waltide cluster status` shows which node is missing."

  - name: A disk that is nearly full, or soon will be, alerts. One that is steady does not.
    interval: 1m
    input_series:
      - {series: 'waltide_disk_size_bytes{job="waltide", instance="full"}', values: 1000x60}
      - {series: 'waltide_disk_free_bytes{job="waltide", instance="full"}', values: 50x60}
      - {series: 'waltide_disk_size_bytes{job="waltide", instance="filling"}', values: 1000x60}
      - {series: 'waltide_disk_free_bytes{job="waltide", instance="filling"}', values: 360-1x60}
      - {series: 'waltide_disk_size_bytes{job="waltide", instance="steady"}', values: 1000x60}
      - {series: 'waltide_disk_free_bytes{job="waltide", instance="steady"}', values: 300x60}
    alert_rule_test:
      - eval_time: 60m
        alertname: WaltideDiskFilling
        exp_alerts:
          - exp_labels: {severity: warning, job: waltide, instance: filling}
            exp_annotations:
              summary: The data disk of filling is filling, with 30% free.
              fix: Lower the retention, grow the disk, or add a node and run `waltide cluster rebalance`.
          - exp_labels: {severity: warning, job: waltide, instance: full}
            exp_annotations:
              summary: The data disk of full is filling, with 5% free.
              fix: Lower the retention, grow the disk, or add a node and run `waltide cluster rebalance`.

  - name: A node that stays down alerts, and so does a source that keeps failing.
    interval: 1m
    input_series:
      - {series: 'up{job="waltide", instance="a"}', values: 1x10}
      - {series: 'up{job="waltide", instance="b"}', values: 1 0x9}
      - {series: 'waltide_source_healthy{job="waltide", instance="a", pipeline="store", source="shop"}', values: 1 0x9}
      - {series: 'waltide_source_healthy{job="waltide", instance="a", pipeline="store", source="well"}', values: 1x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: WaltideNodeDown
        exp_alerts:
          - exp_labels: {severity: critical, job: waltide, instance: b}
            exp_annotations:
              summary: b does not answer.
              fix: Start it. A source's database keeps WAL for as long as no node runs that source.
      - eval_time: 8m
        alertname: WaltideSourceFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: waltide, pipeline: store, source: shop}
            exp_annotations:
              summary: Source shop, or one of its tables, has an error.
              fix: "`waltide status` shows the error and the remedy."
