#pragma once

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

  /// Gives the gaps that it accepted.
  base::Result<std::vector<Gap>> accept_gaps();

  struct DeadLetterList {
    int64_t total = 0;
    std::vector<base::Json> oldest;
  };
  base::Result<DeadLetterList> list_dead(size_t limit);
  /// Each acts on the letters with these event ids, or on all if there are none, and says how many that was.
  base::Result<int64_t> retry_dead(const std::set<std::string>& ids);
  base::Result<int64_t> drop_dead(const std::set<std::string>& ids);

 private:
  using VisitLetter = std::function<base::Result<>(const stream::Message& record, base::Json letter)>;

  HookAdmin(const SinkSpec& spec, const HookOptions& options, stream::Client client)
      : spec_(spec), options_(options), client_(std::move(client)) {}

  base::Result<stream::Commits> commits();
  base::Result<ProgressByPartition> progress_by_partition();
  base::Result<stream::Offsets> replay_starts(int64_t since_ms);
  base::Result<> visit_dead(const VisitLetter& visit);
  base::Result<int64_t> settle_dead(const std::set<std::string>& ids, bool retry);

  const SinkSpec& spec_;
  const HookOptions& options_;
  stream::Client client_;
  std::unique_ptr<Catalog> catalog_;
};

/// How many dead letters wait. Their topic must exist.
base::Result<int64_t> count_dead(const stream::Client& client, const stream::ControlLog& control, const SinkSpec& spec);

}  // namespace sinks::hook
