#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "app/runtime/report/cluster_status.h"

namespace app {

/// As in `[######--------------]  30%`.
std::string progress_bar(uint64_t done, uint64_t total);

/// Describes a source's copies, with a bar if `drawn`.
std::string copy_text(const connectors::CopyTotals& copy, bool drawn);

/// A line that stays at the foot of the log while standard error is a terminal. It goes away on destruction.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine() { show(""); }

  [[nodiscard]] bool is_visible() const { return visible_; }
  void show(std::string text) const;

 private:
  bool visible_;
};

/// Shows the progress of the copies in `status`, and then the sinks' lag, until `stop` is requested. Without a terminal
/// it logs the same periodically if `logs` is set, and otherwise only waits.
void show_progress(const std::function<ClusterStatus()>& status, bool logs, const std::stop_token& stop);

}  // namespace app
