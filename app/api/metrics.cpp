#include "app/api/metrics.h"

#include <algorithm>
#include <functional>

#include "app/runtime/version.h"
#include "base/tasks/optional_json.h"
#include "broker/server/traffic.h"
#include "sinks/latency_histogram.h"

namespace app {
namespace {

using base::Json;
using Labels = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kStates[] = {"starting", "preparing", "copying", "streaming", "retrying", "paused", "failed"};

Labels with(Labels labels, std::string name, std::string value) {
  labels.emplace_back(std::move(name), std::move(value));
  return labels;
}

class Exposition {
 public:
  /// Begins a metric family. It is written only if it gets a sample.
  void family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("waltide_{}", name);
    heading_ = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  /// A value that is not known gives no sample.
  void sample(const Labels& labels, const Json& value, std::string_view suffix = {}) {
    if (value.is_null()) return;
    text_ += std::exchange(heading_, {}) + name_;
    text_ += suffix;
    for (size_t at = 0; at < labels.size(); ++at) {
      text_ += fmt::format("{}{}=\"", at == 0 ? '{' : ',', labels[at].first);
      for (const char letter : labels[at].second) {
        if (letter == '"' || letter == '\\' || letter == '\n') text_ += '\\';
        text_ += letter == '\n' ? 'n' : letter;
      }
      text_ += at + 1 == labels.size() ? "\"}" : "\"";
    }
    text_ += fmt::format(" {}\n", value.type() != Json::Type::kBool ? value.text() : value.boolean() ? "1" : "0");
  }

  void single(std::string_view name, std::string_view type, std::string_view help, const Json& value) {
    family(name, type, help);
    sample({}, value);
  }

  std::string take() && { return std::move(text_); }

 private:
  std::string text_;
  std::string name_;
  std::string heading_;
};

void sample_levels(Exposition& out, const Labels& labels, const Health& health) {
  for (const std::string_view level : kHealthLevelNames)
    out.sample(with(labels, "level", std::string(level)), level_name(health.level) == level);
}

void sample_histogram(Exposition& out, const Labels& labels, const sinks::LatencyHistogram& histogram) {
  const auto& bounds = sinks::LatencyHistogram::kBoundsMs;
  uint64_t count = 0;
  for (size_t bucket = 0; bucket <= bounds.size(); ++bucket) {
    const std::string bound =
        bucket == bounds.size() ? "+Inf" : fmt::format("{}", static_cast<double>(bounds[bucket]) / 1000);
    out.sample(with(labels, "le", bound), count += histogram.counts[bucket], "_bucket");
  }
  out.sample(labels, histogram.sum_ms / 1000, "_sum");
  out.sample(labels, count, "_count");
}

/// The gauges of all sources, or of all sinks.
template <typename Entry>
class ComponentGauges {
 public:
  ComponentGauges(Exposition& out, const std::vector<Entry>& entries, std::string kind)
      : out_(out), entries_(entries), kind_(std::move(kind)) {}

  /// `read` gives an optional.
  void add(std::string_view name, std::string_view help, const auto& read) {
    out_.family(fmt::format("{}_{}", kind_, name), "gauge", help);
    for (const Entry& entry : entries_) out_.sample(labels_of(entry), base::json_or_null(std::invoke(read, entry)));
  }

  void add_states() {
    out_.family(kind_ + "_state", "gauge", "1 for the state that it is in, and 0 for the others.");
    for (const Entry& entry : entries_) {
      for (const char* state : kStates)
        out_.sample(with(labels_of(entry), "state", state), entry.state_name() == state);
    }
    out_.family(kind_ + "_tables", "gauge", "How many of its tables are in each state.");
    for (const Entry& entry : entries_) {
      if (entry.worker.tables.empty()) continue;
      for (const std::string_view state : kStates) {
        const auto is_in_it = [&](const base::TableStatus& table) { return entry.state_name(table) == state; };
        out_.sample(with(labels_of(entry), "state", std::string(state)),
                    std::ranges::count_if(entry.worker.tables, is_in_it));
      }
    }
    out_.family(kind_ + "_health", "gauge", "1 for its level of health, and 0 for the others.");
    for (const Entry& entry : entries_) sample_levels(out_, labels_of(entry), entry.health);
    add("healthy", "0 while its health is critical.",
        [](const Entry& entry) { return std::optional(entry.health.level != HealthLevel::kCritical); });
  }

 private:
  [[nodiscard]] Labels labels_of(const Entry& entry) const {
    return {{"pipeline", entry.pipeline}, {kind_, entry.name}};
  }

  Exposition& out_;
  const std::vector<Entry>& entries_;
  const std::string kind_;
};

void add_components(Exposition& out, const ClusterStatus& status) {
  out.family("health", "gauge", "1 for the level of health of everything together, and 0 for the others.");
  sample_levels(out, {}, status.health);

  ComponentGauges<SourceEntry> sources(out, status.sources, "source");
  sources.add_states();
  sources.add("lag_seconds", "The age of the oldest commit that is not yet in the log.",
              [](const SourceEntry& source) { return source.details().lag_seconds; });
  sources.add("wal_held_bytes", "The WAL that its slot keeps on the server.",
              [](const SourceEntry& source) { return source.details().wal_held_bytes; });
  sources.add("row_store_bytes", "The size of its row store on disk.",
              [](const SourceEntry& source) { return source.details().row_store_bytes; });
  sources.add("unrouted_events", "Rows of its outboxes that could not be routed, since it started on its node.",
              [](const SourceEntry& source) { return std::optional(source.details().unrouted_events); });
  sources.add("copied_rows", "Rows that the copies under way have read.", [](const SourceEntry& source) {
    return source.details().copy ? std::optional(source.details().copy->rows) : std::nullopt;
  });
  sources.add("expected_rows", "An estimate of all that the copies under way will read.",
              [](const SourceEntry& source) {
                return source.details().copy ? std::optional(source.details().copy->rows_expected) : std::nullopt;
              });

  ComponentGauges<SinkEntry> sinks(out, status.sinks, "sink");
  sinks.add_states();
  sinks.add("lag_events", "Events in the log that it has yet to handle.", &SinkEntry::lag_events);
  sinks.add("lag_seconds", "The age of the oldest commit at its sources that it has yet to handle.",
            &SinkEntry::lag_seconds);
  sinks.add("retention_used_ratio", "How much of the retention its lag takes. At 1 it begins to lose events.",
            &SinkEntry::retention_used);
  sinks.add("dead_letters", "Events that wait in its dead letters.", &SinkEntry::dead_letters);
}

void add_records(Exposition& out, const MetricSources& readings) {
  const auto labels_of = [](const Component& component) {
    return Labels{{"pipeline", component.spec.pipeline}, {component.kind(), component.spec.name}};
  };
  for (const bool of_sources : {true, false}) {
    out.family(of_sources ? "source_events_total" : "sink_events_total", "counter",
               of_sources ? "Events that this process has written." : "Events that this process has delivered.");
    for (const auto& [component, events] : readings.records) {
      if (component.is_source() == of_sources) out.sample(labels_of(component), events);
    }
  }
  out.family("sink_delivery_delay_seconds", "histogram",
             "From a change's commit in the source to its delivery by this process.");
  for (const auto& [component, events] : readings.records) {
    if (!component.is_source()) sample_histogram(out, labels_of(component), sinks::delivery_latency_of(component.id()));
  }
  out.family("sink_request_duration_seconds", "histogram",
             "How long this process's requests to a hook's endpoint took.");
  for (const auto& [component, events] : readings.records) {
    if (!component.is_hook()) continue;
    for (const bool has_failed : {false, true}) {
      sample_histogram(out, with(labels_of(component), "outcome", has_failed ? "failed" : "accepted"),
                       sinks::request_times_of(component.id(), has_failed));
    }
  }
}

void add_broker(Exposition& out, const Json& cluster, const broker::Traffic& traffic) {
  const std::vector<Json>& nodes = cluster["nodes"].items();
  const auto self = std::ranges::find(nodes, cluster["node_id"], [](const Json& node) { return node["id"]; });
  if (self == nodes.end() || (*self)["address"].is_null()) return;
  // A node that hears no controller leader has only the last figures that it knew.
  const auto if_current = [&](const Json& figure) { return cluster["leader"].is_null() ? Json() : figure; };
  out.single("broker_leaders", "gauge", "Partitions that this broker leads.", if_current((*self)["leaders"]));
  out.single("broker_replicas", "gauge", "Replicas that this broker holds.", (*self)["replicas"]);
  out.single("broker_in_sync_replicas", "gauge", "Those of its replicas that are in sync.",
             if_current((*self)["in_sync"]));
  out.single("broker_connections", "gauge", "Open connections of Kafka clients.", traffic.connections.load());
  out.single("broker_requests_total", "counter", "Requests from Kafka clients.", traffic.requests.load());
  out.single("broker_received_bytes_total", "counter", "Bytes of those requests.", traffic.received_bytes.load());
  out.single("broker_sent_bytes_total", "counter", "Bytes of the responses.", traffic.sent_bytes.load());
  out.single("broker_fetch_sessions", "gauge", "Fetch sessions that this broker holds.", traffic.fetch_sessions.load());
  out.single("broker_fetch_session_evictions_total", "counter", "Fetch sessions closed or refused for lack of room.",
             traffic.fetch_session_evictions.load());
  const std::pair<Labels, const broker::Traffic::Throttling&> quotas[] = {
      {{{"quota", "produce"}}, traffic.throttled_produces}, {{{"quota", "fetch"}}, traffic.throttled_fetches}};
  out.family("broker_throttled_requests_total", "counter", "Requests after which a quota made their client wait.");
  for (const auto& [labels, counts] : quotas) out.sample(labels, counts.requests.load());
  out.family("broker_throttled_seconds_total", "counter", "How long those clients were told to wait.");
  for (const auto& [labels, counts] : quotas) out.sample(labels, static_cast<double>(counts.milliseconds) / 1000);
}

void add_transactions(Exposition& out, const broker::TransactionFigures& figures) {
  out.single("broker_open_transactions", "gauge", "Open transactions that this broker coordinates.", figures.open);
  out.single("broker_oldest_transaction_seconds", "gauge", "The age of the oldest of them, or 0.",
             static_cast<double>(figures.oldest_age_ms) / 1000);
  out.single("broker_overdue_transaction_partitions", "gauge",
             "Partitions that this broker leads in which a transaction is open past the longest timeout.",
             figures.overdue_partitions);
}

void add_controller(Exposition& out, const Json& cluster) {
  out.single("controller_has_leader", "gauge", "1 while this node hears a controller leader.",
             !cluster["leader"].is_null());
  out.single("controller_is_leader", "gauge", "1 while this node is the controller leader.",
             cluster["leader"] == cluster["node_id"]);
  out.single("controller_term", "gauge", "The quorum's term, which rises with each election.", cluster["term"]);
  out.single("controller_voters", "gauge", "Controllers that have a vote.", cluster["voters"].items().size());
  out.family("cluster_nodes", "gauge", "Brokers and controllers in each state.");
  for (const char* state : {"live", "fenced", "stopped", "silent", "unknown"}) {
    const auto is_in_it = [&](const Json& node) { return node["state"].text() == state; };
    out.sample({{"state", state}}, std::ranges::count_if(cluster["nodes"].items(), is_in_it));
  }
  const Json& partitions = cluster["partitions"];
  out.single("cluster_partitions", "gauge", "Partitions of all topics.", partitions["total"]);
  if (cluster["leader"].is_null()) return;
  out.single("cluster_under_replicated_partitions", "gauge", "Partitions with a replica that is not in sync.",
             partitions["under_replicated"]);
  out.single("cluster_below_minimum_partitions", "gauge", "Partitions that refuse acks=all for lack of replicas.",
             partitions["below_minimum"]);
  out.single("cluster_offline_partitions", "gauge", "Partitions without a leader.", partitions["offline"]);
  out.single("cluster_moving_partitions", "gauge", "Partitions on their way to other brokers.", partitions["moving"]);
}

}  // namespace

std::string metrics_text(const MetricSources& readings) {
  Exposition out;
  out.family("build_info", "gauge", "Always 1, with the program's version.");
  out.sample({{"version", version()}}, 1);
  out.single("ready", "gauge", "1 while /readyz answers 200.", readings.is_ready);
  if (readings.disk) {
    out.single("disk_size_bytes", "gauge", "The size of the disk that holds the data folder.",
               readings.disk->size_bytes);
    out.single("disk_free_bytes", "gauge", "What is free of that disk.", readings.disk->free_bytes);
  }
  add_components(out, readings.status);
  add_records(out, readings);
  if (!readings.cluster.is_null()) {
    add_broker(out, readings.cluster, broker::traffic());
    add_controller(out, readings.cluster);
  }
  if (readings.transactions) add_transactions(out, *readings.transactions);
  return std::move(out).take();
}

}  // namespace app
