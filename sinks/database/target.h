#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>

#include "schemas/marks.h"
#include "sinks/database/batch.h"

namespace sinks::database {

/// What to do about a table that has rows which this sink did not write.
enum class Existing { kRefuse, kReplace };

/// How far a target has come in one source's log. It is stored in the target, with the rows that it covers.
struct LogPosition {
  int64_t mark_offset = -1;
  schemas::Lsn lsn;
  std::map<std::string, std::vector<int64_t>> offsets;  ///< The next to read in each partition, by topic.
};

/// Who writes to a target: one sink, for one of its sources.
struct Writer {
  std::string sink;  ///< <pipeline>.<sink>
  std::string source;
  schemas::Origin origin;
  Existing existing = Existing::kRefuse;
};

/// One connection to a database that a sink keeps. After any error it is dropped, and its open transaction with it.
class Target {
 public:
  virtual ~Target() = default;

  /// Makes this the only connection that works for its writer, and gives the position that the target holds.
  virtual base::Result<LogPosition> take_over() = 0;

  /// Creates what the table's columns need, apart from any transaction.
  virtual base::Result<> prepare_types(const schemas::TableSchema& schema) = 0;

  /// Starts the transaction that takes the target to `next`. Fails if anyone else has moved it.
  virtual base::Result<> begin(const LogPosition& next) = 0;
  /// Whether the table is known to be in that shape.
  [[nodiscard]] virtual bool has_shape(const schemas::TableSchema& schema) const = 0;
  /// Creates the table, or brings it to that shape. `schema` must outlive the target.
  virtual base::Result<> reshape(const schemas::TableSchema& schema) = 0;
  virtual base::Result<> apply(Batch& batch) = 0;
  virtual base::Result<> commit() = 0;

  /// Fails if the connection is gone. The target may have lost its last commits then.
  virtual base::Result<> ping() = 0;

  /// Why the table is known to differ from its source, if it is.
  [[nodiscard]] virtual std::optional<base::Error> damage(const schemas::TableName& table) const = 0;
};

using OpenTarget = std::function<base::Result<std::unique_ptr<Target>>(const Writer&, const std::stop_token&)>;

}  // namespace sinks::database
