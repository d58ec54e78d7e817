#pragma once

#include "sinks/hook/admin/waiting_letters.h"
#include "sinks/hook/consume/gaps.h"
#include "sinks/hook/options.h"

namespace sinks::hook {

/// What an operator does to a hook. It works through topics alone, so it reaches the sink's workers wherever they run,
/// or when they next do. It sees the cluster as it was when it was opened. For one thread.
class HookAdmin {
 public:
  /// `spec` and `options` must outlive the hook admin.
  static base::Result<std::unique_ptr<HookAdmin>> open(const stream::Client& client, const SinkSpec& spec,
                                                       const HookOptions& options);

  struct ReplayCount {
    int64_t events = 0;
    bool exact = true;  ///< Otherwise it is an upper bound.
  };
  /// How many events a replay would send besides those that are waiting anyway. `since_ms` is a Unix time.
  base::Result<ReplayCount> count_replay(int64_t since_ms);
  base::Result<> replay(int64_t since_ms);

  /// The open gaps, and those that retention has made but no worker has met yet. `filter` is as for open_gaps().
  base::Result<std::vector<Gap>> gaps(const HookFilter* filter = nullptr);
  /// Accepts the gaps with these ids, or all if there are none, and gives them. If one of the ids is not that of an
  /// open gap, it accepts nothing.
  base::Result<std::vector<Gap>> accept_gaps(const std::set<std::string>& ids = {}, const HookFilter* filter = nullptr);

  using DeadLetterList = WaitingLetters::Page;
  base::Result<DeadLetterList> list_dead(size_t limit, const LetterFilter& filter = {}, size_t skip = 0);
  /// Each acts on all that is selected, or refuses and does nothing.
  base::Result<WaitingLetters::Settled> retry_dead(const LetterSelection& selection);
  base::Result<WaitingLetters::Settled> drop_dead(const LetterSelection& selection);

 private:
  HookAdmin(const SinkSpec& spec, const HookOptions& options, stream::Client client)
      : spec_(spec), options_(options), client_(std::move(client)) {}

  base::Result<stream::Commits> commits();
  base::Result<ProgressByPartition> progress_by_partition();
  base::Result<stream::Offsets> replay_starts(int64_t since_ms);
  /// Moves each start past the copied rows that lie there, if the sink would skip them.
  base::Result<> pass_copied_rows(stream::Offsets& starts);

  const SinkSpec& spec_;
  const HookOptions& options_;
  stream::Client client_;
  std::unique_ptr<Catalog> catalog_;
};

}  // namespace sinks::hook
