#pragma once

#include "sinks/clickhouse/client.h"
#include "sinks/keyed/target.h"

namespace sinks::clickhouse {

/// One owner's rows in the table _waltide_state. Its functions are those of keyed::Target.
///
/// ClickHouse has no compare-and-set, so each worker writes rows under a claim of its own, and the highest claim wins.
/// A worker inserts its claim, reads the state, and inserts all of that again under its claim with a row that says so.
/// The state is the records of the highest claim that has such a row. So whatever a replaced worker inserts later is
/// never read, and the next claim deletes it.
class StateTable {
 public:
  using Records = std::span<const std::pair<std::string, std::string>>;

  StateTable(Client& client, std::string owner);

  /// The database must exist.
  base::Result<keyed::StateRecords> claim();
  [[nodiscard]] bool has_claimed() const { return !token_.empty(); }
  /// Tells this claim from all others.
  [[nodiscard]] const std::string& token() const { return token_; }
  base::Result<> store(Records records);
  base::Result<> check_claim();
  base::Result<keyed::StateRecords> load();

  /// The database must exist.
  base::Result<> set_request(const std::string& request, bool is_open);
  base::Result<std::vector<std::string>> requests();

 private:
  /// Fails if the table is someone else's, or of a newer format.
  base::Result<bool> exists();
  base::Result<> create();
  base::Result<keyed::StateRecords> read();
  /// Inserts them in one block, which is all or nothing. `mark` is the kind of one more row.
  base::Result<> insert(std::string_view mark, Records records);

  Client& client_;
  const std::string owner_;
  const std::string table_;     ///< In SQL.
  const std::string is_owned_;  ///< The condition for the owner's rows.
  uint64_t epoch_ = 0;
  std::string token_;
  uint64_t revision_ = 0;  ///< Counts the inserts under this claim.
};

}  // namespace sinks::clickhouse
