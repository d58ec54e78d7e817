#pragma once

#include <mutex>
#include <optional>
#include <stop_token>

#include "app/node/host_options.h"

namespace app {

/// One stop token for both causes of a node's shutdown: a signal, and a stop that its cluster demands. It must outlive
/// the node.
class Shutdown {
 public:
  /// Sets `options.on_end`.
  Shutdown(const std::stop_token& signalled, HostOptions& options);

  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }
  /// Call once the token has fired. Returns the error that ended the node, or else logs the reason for stopping.
  base::Result<> finish();

 private:
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_signal_;
  std::mutex mutex_;
  std::optional<base::Result<>> outcome_;
};

}  // namespace app
