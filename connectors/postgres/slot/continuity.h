#pragma once

#include "connectors/postgres/slot/slot.h"

/// Decides whether a log can go on where it ended, or changes were lost in between. No I/O.
namespace connectors::postgres {

/// The last transaction in the log. A server that does not have exactly this transaction has a different history from
/// the one that the log came from. Until the log has a transaction, it holds where and when the generation began.
struct LastTransaction {
  schemas::Lsn lsn;
  int64_t unix_ms = 0;
  bool is_commit = false;

  [[nodiscard]] base::Json to_json() const;
  static LastTransaction from_json(const base::Json& json);
  bool operator==(const LastTransaction&) const = default;
};

struct ContinuityFacts {
  stream::Origin logged;
  schemas::Lsn marked;   ///< Where the last mark is.
  schemas::Lsn log_end;  ///< Events beyond that mark reach this far.
  stream::Origin found;
  schemas::Lsn server_end;
  std::optional<schemas::Lsn> fork;  ///< Where the server's history left the log's timeline, if it was ever on it.
  SlotState slot;
  bool publication_exists = true;
  std::string recorded_loss;  ///< A loss that an earlier attempt recorded, and did not get to repair.
};

struct ResumeDecision {
  std::string loss;                   ///< Why changes may be missing. Empty if none are.
  std::optional<schemas::Lsn> start;  ///< Nothing if the slot must be made anew.
};

ResumeDecision decide_resume(const ContinuityFacts& facts, const Options& options);

/// Where the server left `timeline`, from the text of its history file.
std::optional<schemas::Lsn> fork_from(uint32_t timeline, std::string_view history);

/// The error that ends an epoch in which changes turn out to be lost. The next one repairs that.
base::Failure history_lost(std::string_view reason);
/// The reason for history_lost() when the server's history differs from the log's.
inline constexpr std::string_view kOtherWal = "the server's WAL is not the WAL that the log was made from";
bool is_history_lost(const base::Error& error);

}  // namespace connectors::postgres
