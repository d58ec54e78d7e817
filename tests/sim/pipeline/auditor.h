#pragma once

#include "sinks/database/target.h"
#include "stream/marks.h"
#include "tests/sim/pipeline/memory_log.h"
#include "tests/sim/pipeline/model_database.h"
#include "tests/sim/pipeline/model_endpoint.h"

namespace sim::pipeline {

/// Holds the log, the replica and the endpoint against what the ModelDatabase has committed, and tells the world of
/// each broken guarantee. The references must outlive it.
class Auditor {
 public:
  Auditor(World& world, const ModelDatabase& database, const MemoryLog& log, const ModelEndpoint& endpoint,
          sinks::database::Target& replica)
      : world_(world), database_(database), log_(log), endpoint_(endpoint), replica_(replica) {}

  /// Each table of the replica that is not being copied is as the source was at the replica's position, which never
  /// goes back.
  void check_replica();

  /// What has yet to catch up with the source. Empty if nothing has.
  std::string find_laggard();

  /// Each change is in the log once, in order for its key, and with no wrong value. Once the first copy has ended, each
  /// has all of its old and new rows, whichever node has the source.
  void check_log();

  /// The hook has got each change, and nothing else, and none before the earlier ones of its key were accepted.
  void check_hook();

 private:
  /// A transaction's commit LSN, and a change's number in it.
  using ChangeId = std::pair<Lsn, uint64_t>;

  void read_marks();
  /// Those that committed since the slot was made.
  [[nodiscard]] std::map<ChangeId, const Change*> changes() const;
  /// `what` names the event in a violation.
  void check_rows(const std::string& what, std::string_view event, const Change& change, bool must_be_whole);
  /// By the marks that the log had at that time.
  [[nodiscard]] bool was_copying(TableId table, base::Instant time) const;

  World& world_;
  const ModelDatabase& database_;
  const MemoryLog& log_;
  const ModelEndpoint& endpoint_;
  sinks::database::Target& replica_;

  stream::MarkState marks_;
  int64_t marks_read_ = 0;
  /// By the offset of each commit mark that counts: the tables whose rows are all in the log at that point.
  std::map<int64_t, std::vector<TableId>> whole_tables_;
  std::map<TableId, std::vector<std::pair<base::Instant, bool>>> copying_since_;  ///< An entry for each of those marks.
  int64_t replica_mark_ = -1;
  Lsn replica_lsn_;
  std::optional<Lsn> copied_at_;  ///< Where the first copy of the keyed table ended.
};

}  // namespace sim::pipeline
