#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "base/tasks/worker.h"

namespace app {

/// Runs one worker on a thread of its own. Destruction stops it, and waits.
class TaskThread {
 public:
  TaskThread(const std::string& name, std::unique_ptr<base::Worker> worker);

  /// Does not wait.
  void stop() { thread_.request_stop(); }
  [[nodiscard]] bool is_stopping() const { return thread_.get_stop_token().stop_requested(); }
  [[nodiscard]] bool has_ended() const { return ended_; }
  [[nodiscard]] base::WorkerStatus status() const { return worker_->status(); }

 private:
  const std::unique_ptr<base::Worker> worker_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace app
