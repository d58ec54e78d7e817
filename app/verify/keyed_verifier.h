#pragma once

#include "app/verify/entry_pair_reader.h"
#include "app/verify/verifier.h"

namespace app::verify {

/// Verifies a table of a keyed sink. Only the sink may give an entry a version, so a repair has the sink build the
/// table again, and then compares the new copy.
class KeyedVerifier final : public Verifier {
 public:
  KeyedVerifier(KeyedReplica& replica, const TablePair& pair, bool repair, const Listener& listener)
      : Verifier(replica, pair, listener), replica_(replica), repair_(repair) {}

  base::Result<TableOutcome> run() override;

 private:
  using OnDifference = std::function<void(const std::string& name, Difference)>;

  base::Result<ObservedRows> read_source(std::span<const std::string> keys) override {
    return reader_->read_source(keys);
  }
  base::Result<ObservedRows> read_target(std::span<const std::string> keys) override;
  base::Result<bool> is_quiet_since(int64_t applied) override;
  base::Result<bool> await_commits() override { return reader_->await_commits(); }
  /// Also fails if the copy that is being read is no longer the live one.
  base::Result<> check_ready() override;

  /// Compares the copy that is live now.
  base::Result<TableOutcome> compare(const OnDifference& on_difference);
  base::Result<> examine(Suspects suspects, TableOutcome& outcome, const OnDifference& on_difference);
  /// Has the table built again, and updates `outcome` and the held differences by the new copy.
  base::Result<> repair(TableOutcome& outcome);

  KeyedReplica& replica_;
  const bool repair_;
  std::unique_ptr<EntryPairReader> reader_;
  bool target_has_entries_ = false;  ///< In the last read_target().
  /// By name: differences that are reported only once it is known whether they were repaired.
  std::vector<std::pair<std::string, Difference>> held_;
};

}  // namespace app::verify
