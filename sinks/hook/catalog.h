#pragma once

#include "schemas/schema_store.h"
#include "sinks/sink.h"

namespace sinks::hook {

/// The tables that a sink selects, as its sources' schemas topics tell of them. For one thread.
class Catalog {
 public:
  /// Creates the sources' own topics if they are missing. `admin` must outlive the catalog.
  static base::Result<std::unique_ptr<Catalog>> open(const base::kafka::Cluster& cluster,
                                                     const base::kafka::Admin& admin, SinkSpec spec);

  /// Takes in what has arrived, without waiting. True if there are new topics().
  base::Result<bool> refresh();

  [[nodiscard]] std::vector<std::string> topics() const;
  [[nodiscard]] std::vector<base::kafka::TopicPartition> partitions_of(const std::string& source) const;

  /// The schema that a record names. It lives as long as the catalog.
  base::Result<const schemas::TableSchema*> schema(std::string_view topic, int32_t version);

 private:
  Catalog(SinkSpec spec, base::kafka::Reader reader) : spec_(std::move(spec)), reader_(std::move(reader)) {}
  void select(const std::string& source);

  SinkSpec spec_;
  base::kafka::Reader reader_;
  std::map<std::string, schemas::SchemaStore> stores_;
  std::map<std::string, std::string, std::less<>> source_of_topic_;
  bool looked_ahead_ = false;
};

}  // namespace sinks::hook
