#pragma once

#include "schemas/schema_store.h"
#include "sinks/database/merged_reader.h"
#include "sinks/database/target.h"
#include "sinks/sink.h"

namespace sinks::database {

/// Reads one source's log in steps that each end at a commit mark, so that each is a run of whole transactions.
class CommitReader {
 public:
  /// One of the tables that the sink selects, as of the step's end.
  struct TableState {
    schemas::TableName name;
    const schemas::TableSchema* schema = nullptr;  ///< Null until the log has given it a shape.
    bool copying = false;
  };

  static base::Result<std::unique_ptr<CommitReader>> open(const base::kafka::Cluster& cluster, const SinkSpec& spec,
                                                          const std::string& source);

  /// Nothing until the source has written its first mark.
  base::Result<std::optional<schemas::Origin>> read_origin();

  /// Call once, before the first step.
  base::Result<> seek(LogPosition position);

  /// Starts the next step, waiting up to `timeout` for a mark. False if there is nothing new.
  base::Result<bool> start_step(base::Millis timeout);
  /// The step's next record. Null after the last.
  base::Result<const MergedReader::Record*> next() { return merged_.next(); }

  [[nodiscard]] int64_t step_records() const { return step_records_; }
  /// Where the step ends.
  [[nodiscard]] const LogPosition& position() const { return position_; }
  [[nodiscard]] const std::map<std::string, TableState>& tables() const { return tables_; }
  [[nodiscard]] schemas::SchemaStore& schemas() { return *schemas_; }

 private:
  CommitReader(const base::kafka::Cluster& cluster, const SinkSpec& spec, const std::string& source);

  /// Takes the table's state in the marks into the step.
  base::Result<> include(const std::string& topic);

  const SinkSpec spec_;
  const std::string source_;
  std::optional<base::kafka::Admin> admin_;
  std::optional<base::kafka::Reader> reader_;
  std::optional<schemas::SchemaStore> schemas_;
  std::unique_ptr<base::kafka::Reader::Stream> mark_stream_;
  schemas::MarkState marks_;
  MergedReader merged_;

  LogPosition position_;
  std::map<std::string, TableState> tables_;
  size_t partitions_ = 0;
  bool sought_ = false;  ///< The next step is the first.
  std::map<base::kafka::TopicPartition, int64_t> step_starts_;
  int64_t step_records_ = 0;
};

}  // namespace sinks::database
