#pragma once

#include <atomic>
#include <mutex>
#include <random>
#include <thread>

#include "tests/support/database.h"

namespace e2e {

/// Concurrent sessions that change rows, with savepoints and rollbacks, and one that changes the schema.
///
/// Columns whose names start with x come, go and are rewritten, and so do the tables whose names start with spare.
/// The table steady never changes its shape. Triggers keep each old row in audit.old_rows, which must not be captured.
class RandomWorkload {
 public:
  /// Creates the tables, with rows. They have only integers, text and an enum.
  RandomWorkload(std::string url, uint64_t seed);

  /// The sink `replica` keeps these when the source has dropped or renamed them, with the keys of a re-copy that was
  /// under way then.
  static support::AllowedAdditions tables_that_go();

  void start();
  /// Waits for the sessions to end. Throws if one met an error that its rivals cannot have caused.
  void stop();

  [[nodiscard]] int commits() const { return commits_; }
  [[nodiscard]] int schema_changes() const { return schema_changes_; }

 private:
  void run_session(const std::stop_token& stop, uint64_t seed, bool alters);

  const std::string url_;
  std::mt19937_64 seeds_;
  std::atomic<int> commits_ = 0;
  std::atomic<int> schema_changes_ = 0;
  std::mutex mutex_;
  std::string failure_;
  std::vector<std::jthread> sessions_;
};

}  // namespace e2e
