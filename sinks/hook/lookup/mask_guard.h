#pragma once

#include <optional>
#include <span>
#include <string>

#include "sinks/kind.h"

namespace sinks::hook {

/// Keeps one query from reading what a source hides. It goes by PostgreSQL's own analysis of the query, and refuses
/// whatever that cannot see into. For one thread.
class MaskGuard {
 public:
  /// `sources` and `log` must outlive it. `log` is as for FindHiddenTables.
  MaskGuard(std::span<const SourceSummary> sources, const stream::Client* log) : sources_(sources), log_(log) {}

  /// Why the query must not run, or nothing if it may. Call it in the transaction that is to run the query, once that
  /// has been described there, so that its locks keep the answer true. The query is analysed again only after DDL.
  base::Result<std::optional<base::Error>> refusal(base::pg::Connection& connection, const std::string& sql);

 private:
  std::span<const SourceSummary> sources_;
  const stream::Client* log_;
  std::string relations_ = "{}";  ///< Those that the last analysis met, as an oid[].
  std::string fingerprint_;       ///< Of their definitions at that time.
  std::optional<base::Error> refusal_;
};

}  // namespace sinks::hook
