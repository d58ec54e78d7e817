#pragma once

#include "sinks/database/read/commit_reader.h"
#include "sinks/keyed/apply/other_sources.h"
#include "sinks/keyed/apply/write_buffer.h"
#include "sinks/keyed/config.h"

namespace sinks::keyed {

/// Makes, alters, publishes and drops the copies of one source's tables, and stores the sink's state.
///
/// It stores what it means to do before it publishes or drops a copy. So a worker that has been replaced fails before
/// either, and its successor finishes what is left. A permanent error of the target that concerns one table becomes
/// that table's error.
class CopyManager {
 public:
  using LoggedTable = database::CommitReader::LoggedTable;
  using LoggedTables = std::map<std::string, LoggedTable>;

  /// All must outlive it. `logged` has the tables that the sink selects, by topic.
  CopyManager(const Options& options, std::string source, Target& target, WriteBuffer& buffer,
              const LoggedTables& logged, OtherSources& others)
      : options_(options),
        source_(std::move(source)),
        target_(target),
        buffer_(buffer),
        logged_(logged),
        others_(others) {}

  void adopt(std::map<std::string, TableState> states);
  /// Forgets every table. Their published copies stay until others take their places.
  void forget_all();
  /// The table, which is to be stored again. A new one has no copy.
  KeyedTable& touch(const std::string& topic);
  [[nodiscard]] std::map<std::string, KeyedTable>& tables() { return tables_; }
  /// Whether the sink selects the table, and the source captures it.
  [[nodiscard]] bool is_active(const std::string& topic) const;

  /// Fits the table's copies to its shape in the marks. `has_all_rows` says that its unread records bring every row.
  base::Result<> follow(KeyedTable& table, bool has_all_rows);
  /// Gives it a new copy that waits for a re-copy, unless it has one.
  base::Result<> rebuild(KeyedTable& table, const std::string& reason);
  /// For a truncate in the log: gives it an empty copy, which the records that follow will fill.
  base::Result<> start_over(KeyedTable& table, bool is_recopy);
  /// Call when the table has had all records up to the mark. It has a copy that is finished take the place of the last.
  base::Result<> finish(KeyedTable& table);

  /// Stores the state, publishes and drops, if the calls above have changed any copy.
  base::Result<> commit();
  /// Writes all that is buffered, and stores the tables that were touched, and `position`.
  base::Result<> store();
  /// Makes the target's copies and the state agree, whatever has happened to either.
  base::Result<> reconcile();

  SinkPosition position;

 private:
  base::Result<KeyedTable::Plan> make_plan(const schemas::TableSchema& shape) const;
  /// Call before a table's copies change.
  base::Result<> begin_change(KeyedTable& table);
  base::Result<> alter(KeyedTable& table, KeptCopy& kept);
  base::Result<> outdate(KeyedTable& table, const std::string& reason);
  base::Result<> add_copy(KeyedTable& table, KeptCopy::Phase phase);
  /// Fails if a table of another source has its place.
  base::Result<> check_other_sources(const Copy& copy) const;
  base::Result<> create(const KeyedTable& table, const Copy& copy);
  void promote(KeyedTable& table);
  base::Result<> publish(KeyedTable& table);
  /// Retires the copies that the table had under its earlier names.
  void retire_predecessors(KeyedTable& table);
  base::Result<> reconcile(KeyedTable& table, const std::map<std::string, FoundCopy>& found);
  base::Result<> drop_unused(const std::map<std::string, FoundCopy>& found);

  const Options& options_;
  const std::string source_;
  Target& target_;
  WriteBuffer& buffer_;
  const LoggedTables& logged_;
  OtherSources& others_;
  OtherSources::Places other_places_;
  std::map<std::string, KeyedTable> tables_;
  std::set<std::string> touched_;
  std::optional<SinkPosition> stored_position_;
  std::set<std::string> published_places_;
  std::set<std::string> unpublished_;  ///< The topics whose live copies are yet to be published.
  bool has_changes_ = false;
  bool has_unused_ = false;  ///< There may be copies to drop.
};

}  // namespace sinks::keyed
