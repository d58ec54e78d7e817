#pragma once

#include "base/tasks/worker.h"

namespace app {

/// Runs one worker on the process's thread pool. Destruction stops it, and waits.
class WorkerTask {
 public:
  WorkerTask(const std::string& name, std::unique_ptr<base::Worker> worker)
      : worker_(std::move(worker)), task_(name, [this](const auto& context) { return worker_->step(context); }) {}

  /// Does not wait.
  void stop() { task_.stop(); }
  [[nodiscard]] bool is_stopping() const { return task_.is_stopping(); }
  [[nodiscard]] bool has_ended() const { return task_.has_ended(); }
  [[nodiscard]] base::WorkerStatus status() const { return worker_->status(); }

 private:
  const std::unique_ptr<base::Worker> worker_;
  base::Task task_;
};

}  // namespace app
