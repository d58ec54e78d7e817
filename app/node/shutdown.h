#pragma once

#include <mutex>
#include <optional>
#include <stop_token>

#include "app/node/host_options.h"

namespace app {

/// Joins the two things that end a node: a signal, and its cluster. It must outlive the node.
class Shutdown {
 public:
  /// Sets `options.on_end`.
  Shutdown(const std::stop_token& signalled, HostOptions& options);

  [[nodiscard]] std::stop_token token() const { return stop_.get_token(); }
  /// Once the token has fired: the error that ended the node, or else it logs why it stops.
  base::Result<> finish();

 private:
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_signal_;
  std::mutex mutex_;
  std::optional<base::Result<>> outcome_;
};

}  // namespace app
