#pragma once

#include "app/verify/database_replica.h"

/// The result of preparing a target to replace its source as the application's database.
namespace app::verify {

struct Cutover {
  struct Sequence {
    std::string name;  ///< In the target.
    int64_t value = 0;
  };

  schemas::Lsn lsn;  ///< The target has all that was committed before.
  int64_t tables = 0;
  std::vector<Sequence> sequences;
  bool is_source_written = false;  ///< It had changes, or a transaction that was making some, while this ran.
  /// These three are for `schema: full`.
  std::vector<std::string> mended;
  int64_t large_objects = 0;
  int64_t materialized_views = 0;

  std::vector<std::string> obstacles;   ///< Why the target cannot take the source's place.
  std::vector<std::string> not_copied;  ///< The other differences.
  std::string sql;                      ///< Mends the differences of a PostgreSQL target.
};

/// Waits until the target has all rows and indexes, gives it what replication does not bring, and compares its schema
/// with the source's.
base::Result<Cutover> prepare_cutover(DatabaseReplica& replica);

}  // namespace app::verify
