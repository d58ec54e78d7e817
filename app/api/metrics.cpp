#include "app/api/metrics.h"

#include <algorithm>

#include "app/runtime/version.h"
#include "sinks/latency_histogram.h"

namespace app {
namespace {

using base::Json;
using Labels = std::vector<std::pair<std::string, std::string>>;

constexpr const char* kStates[] = {"starting", "copying", "streaming", "retrying", "paused", "failed"};

Labels with(Labels labels, std::string name, std::string value) {
  labels.emplace_back(std::move(name), std::move(value));
  return labels;
}

class Exposition {
 public:
  /// Begins a family. It is written only if it gets a sample.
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

/// The gauges of all sources, or of all sinks.
class PartGauges {
 public:
  PartGauges(Exposition& out, const Json& status, std::string kind)
      : out_(out), entries_(status[kind + "s"].items()), kind_(std::move(kind)) {}

  void add(std::string_view name, std::string_view help, const std::function<Json(const Json&)>& read) {
    out_.family(fmt::format("{}_{}", kind_, name), "gauge", help);
    for (const Json& entry : entries_) out_.sample(labels_of(entry), read(entry));
  }

  void add_field(std::string_view name, std::string_view help, const char* field) {
    add(name, help, [field](const Json& entry) { return entry[field]; });
  }

  void add_states() {
    out_.family(kind_ + "_state", "gauge", "1 for the state that it is in, and 0 for the others.");
    for (const Json& entry : entries_) {
      for (const char* state : kStates)
        out_.sample(with(labels_of(entry), "state", state), entry["state"].text() == state);
    }
    out_.family(kind_ + "_tables", "gauge", "How many of its tables are in each state.");
    for (const Json& entry : entries_) {
      if (entry["tables"].items().empty()) continue;
      for (const char* state : {"copying", "streaming", "failed"}) {
        const auto is_in_it = [&](const Json& table) { return table["state"].text() == state; };
        out_.sample(with(labels_of(entry), "state", state), std::ranges::count_if(entry["tables"].items(), is_in_it));
      }
    }
    add("healthy", "0 while it or one of its tables has an error.", [](const Json& entry) {
      const auto is_well = [](const Json& each) { return each["error"].is_null(); };
      return Json(is_well(entry) && std::ranges::all_of(entry["tables"].items(), is_well));
    });
  }

 private:
  [[nodiscard]] Labels labels_of(const Json& entry) const {
    return {{"pipeline", entry["pipeline"].text()}, {kind_, entry["name"].text()}};
  }

  Exposition& out_;
  const std::vector<Json>& entries_;
  const std::string kind_;
};

void add_parts(Exposition& out, const Json& status) {
  PartGauges sources(out, status, "source");
  sources.add_states();
  sources.add_field("lag_seconds", "From the commit of the latest change to its reading. 0 once none come.",
                    "lag_seconds");
  sources.add_field("wal_held_bytes", "The WAL that its slot keeps on the server.", "wal_held_bytes");
  sources.add_field("row_store_bytes", "The size of its row store on disk.", "row_store_bytes");
  sources.add("copied_rows", "Rows that the copies under way have read.",
              [](const Json& entry) { return entry["copy"]["rows"]; });
  sources.add("expected_rows", "An estimate of all that the copies under way will read.",
              [](const Json& entry) { return entry["copy"]["rows_expected"]; });

  PartGauges sinks(out, status, "sink");
  sinks.add_states();
  sinks.add_field("lag_events", "Events in the log that it has yet to handle.", "lag_events");
  sinks.add_field("lag_seconds", "The time since the oldest of those events reached the log.", "lag_seconds");
  sinks.add_field("retention_used_ratio", "How much of the retention its lag takes. At 1 it begins to lose events.",
                  "retention_used");
  sinks.add_field("dead_letters", "Events that wait in its dead letters.", "dead_letters");
}

void add_records(Exposition& out, const MetricSources& readings) {
  const auto labels_of = [](const Component& part) {
    return Labels{{"pipeline", part.spec.pipeline}, {part.kind(), part.spec.name}};
  };
  for (const bool of_sources : {true, false}) {
    out.family(of_sources ? "source_events_total" : "sink_events_total", "counter",
               of_sources ? "Events that this process has written." : "Events that this process has delivered.");
    for (const auto& [part, events] : readings.records) {
      if (part.is_source() == of_sources) out.sample(labels_of(part), events);
    }
  }
  out.family("sink_delivery_delay_seconds", "histogram",
             "From a change's commit in the source to its delivery by this process.");
  for (const auto& [part, events] : readings.records) {
    if (part.is_source()) continue;
    const sinks::LatencyHistogram delays = sinks::delays_of(part.id());
    const auto& bounds = sinks::LatencyHistogram::kBoundsMs;
    uint64_t count = 0;
    for (size_t bucket = 0; bucket <= bounds.size(); ++bucket) {
      const std::string bound =
          bucket == bounds.size() ? "+Inf" : fmt::format("{}", static_cast<double>(bounds[bucket]) / 1000);
      out.sample(with(labels_of(part), "le", bound), count += delays.counts[bucket], "_bucket");
    }
    out.sample(labels_of(part), delays.sum_ms / 1000, "_sum");
    out.sample(labels_of(part), count, "_count");
  }
}

void add_broker(Exposition& out, const Json& cluster, const Json& traffic) {
  const std::vector<Json>& nodes = cluster["nodes"].items();
  const auto self = std::ranges::find(nodes, cluster["node_id"], [](const Json& node) { return node["id"]; });
  if (self == nodes.end() || (*self)["address"].is_null()) return;
  out.single("broker_leaders", "gauge", "Partitions that this broker leads.", (*self)["leaders"]);
  out.single("broker_replicas", "gauge", "Replicas that this broker holds.", (*self)["replicas"]);
  out.single("broker_in_sync_replicas", "gauge", "Those of its replicas that are in sync.", (*self)["in_sync"]);
  out.single("broker_connections", "gauge", "Open connections of Kafka clients.", traffic["connections"]);
  out.single("broker_requests_total", "counter", "Requests from Kafka clients.", traffic["requests"]);
  out.single("broker_received_bytes_total", "counter", "Bytes of those requests.", traffic["received_bytes"]);
  out.single("broker_sent_bytes_total", "counter", "Bytes of the responses.", traffic["sent_bytes"]);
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
  add_parts(out, readings.status);
  add_records(out, readings);
  if (!readings.cluster.is_null()) {
    add_broker(out, readings.cluster, readings.traffic);
    add_controller(out, readings.cluster);
  }
  return std::move(out).take();
}

}  // namespace app
