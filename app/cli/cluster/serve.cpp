#include "app/cli/pipeline/commands.h"
#include "app/node/host.h"
#include "app/node/shutdown.h"
#include "app/node/signals.h"
#include "base/logging/log.h"

namespace app {

base::Result<> serve_command(HostOptions options) {
  Shutdown ending(stop_on_signal(), options);
  WT_ASSIGN(const auto host, Host::open(options, {}));
  WT_TRY(host->start());
  base::log_info("node {} ({}) serves {}HTTP at {}", options.node_id, options.roles,
                 options.roles.contains("broker") ? fmt::format("Kafka clients at {} and ", options.listen) : "",
                 options.http);
  base::sleep_until_stopped(ending.token());
  return ending.finish();
}

}  // namespace app
