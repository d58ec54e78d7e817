#pragma once

#include <atomic>
#include <mutex>

#include "app/cli/pipeline/commands.h"
#include "app/node/host.h"

namespace app {

/// Fails if --only names something that the pipeline lacks.
base::Result<> check_only(const Pipeline& pipeline, const std::vector<std::string>& only);

/// Whether a pipeline that was applied to the cluster has taken the place of the host's own.
bool runs_as_applied(Host& host, const std::string& pipeline);

/// Reads the pipeline file of `waltide run` again, for one caller at a time. A bad file changes nothing. Thread-safe.
class Reloader {
 public:
  /// `arguments` must outlive it.
  explicit Reloader(const RunArguments& arguments) : arguments_(arguments) {}

  /// Reloads are refused until this is called. `host` has started, and must outlive every call.
  void attach(Host& host, std::stop_token stop);

  /// The answer of /v1/reload, once the change has taken effect.
  base::Result<base::Json> reload();

  /// Until the stop, reloads each time `requested` is set.
  void reload_on_request(std::atomic<bool>& requested);

 private:
  base::Result<base::Json> take_file();

  const RunArguments& arguments_;
  std::mutex mutex_;
  Host* host_ = nullptr;
  std::stop_token stop_;
  Revision running_;
};

}  // namespace app
