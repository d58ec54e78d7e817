#pragma once

#include "sinks/sink.h"
#include "stream/control_log.h"
#include "stream/schema_store.h"

namespace sinks::hook {

/// A topic that a sink reads.
struct Selected {
  int32_t partitions = 0;
  std::string source;  ///< Empty unless it is a table's.
  schemas::TableName table;
  std::vector<int64_t> starts;  ///< As in the table's schemas.
  /// The other names that select it: its ancestors', and those that it had before or gets later.
  std::vector<schemas::TableName> other_names;
  bool is_by_later_name = false;  ///< `from` selects it only by a name that the table gets in another topic.
  std::string side_of;            ///< Of the side topic with the sink's backfills: the table's own topic.

  [[nodiscard]] int64_t start_of(int32_t partition) const { return starts.empty() ? 0 : starts.at(partition); }
};
using SelectedTopics = std::map<std::string, Selected, std::less<>>;

/// By source.
using SchemaStores = std::map<std::string, stream::SchemaStore>;

/// The topics that have events of the tables which the sink selects, under any of their names. With `history` false, a
/// topic counts only if the sink selects its table as it is now, and that is no outbox, as for a replica.
SelectedTopics select_tables(const SinkSpec& spec, const SchemaStores& stores, bool history = true);

/// All that the sink reads: those of `tables` that it has started on, their backfills, and those of `plain` that exist.
SelectedTopics select_topics(const SinkSpec& spec, SelectedTopics tables, const stream::ControlLog& control,
                             std::span<const std::string> plain,
                             const std::map<std::string, stream::TopicInfo>& existing);

/// Each of their partitions, with `value`.
stream::Offsets partitions_of(const SelectedTopics& topics, int64_t value = 0);

/// What a hook knows of the cluster: the topics that it reads, their schemas, and the control topic. For one thread.
class Catalog {
 public:
  /// Creates the sources' own topics if they are missing. `extra` is one more topic to read, or empty. `on_ready` tells
  /// that refresh() has work.
  static base::Result<std::unique_ptr<Catalog>> open(const stream::Client& client, SinkSpec spec,
                                                     const std::string& extra = {},
                                                     const stream::OnReady& on_ready = {});
  /// The same with a control log that is open, and it creates nothing. The sources' own topics must exist.
  static base::Result<std::unique_ptr<Catalog>> open_existing(const stream::Client& client, SinkSpec spec,
                                                              stream::ControlLog control, const std::string& extra = {},
                                                              const stream::OnReady& on_ready = {});

  /// Consumes what has arrived. It blocks only for an occasional check on plain topics that are missing.
  base::Result<> refresh();
  /// Reads to the current end of the schema and control topics.
  base::Result<> catch_up();

  [[nodiscard]] const SelectedTopics& topics() const { return topics_; }
  /// As select_tables() gives them.
  [[nodiscard]] const SelectedTopics& tables() const { return tables_; }
  /// Rises when there are new topics or schemas.
  [[nodiscard]] uint64_t revision() const { return revision_; }

  /// The schema that a record names, with the names that it gets later too. It lives as long as the catalog.
  base::Result<const schemas::TableSchema*> schema(std::string_view topic, int32_t version);
  /// Newest first. None unless the topic is that of a selected table.
  [[nodiscard]] std::vector<const schemas::TableSchema*> versions(std::string_view topic) const;

  /// That of a selected topic's source.
  [[nodiscard]] const stream::SchemaStore& store_of(const std::string& topic) const {
    return stores_.at(topics_.at(topic).source);
  }

  [[nodiscard]] const SinkSpec& spec() const { return spec_; }
  [[nodiscard]] const stream::Client& client() const { return client_; }
  [[nodiscard]] stream::ControlLog& control() { return *control_; }

 private:
  Catalog(stream::Client client, SinkSpec spec) : client_(std::move(client)), spec_(std::move(spec)) {}

  void select();

  stream::Client client_;
  SinkSpec spec_;
  std::optional<stream::ControlLog> control_;
  SchemaStores stores_;
  std::map<const schemas::TableSchema*, schemas::TableSchema> with_later_names_;
  std::vector<std::string> plain_;
  std::map<std::string, stream::TopicInfo> existing_;
  base::Instant next_poll_;
  SelectedTopics tables_;
  SelectedTopics topics_;
  uint64_t revision_ = 0;
  bool looked_ahead_ = false;
};

}  // namespace sinks::hook
