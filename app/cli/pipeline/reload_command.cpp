#include "app/cli/pipeline/reload_command.h"

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "app/cli/pipeline/apply.h"

namespace app {
namespace {

/// The node first checks each database that the change concerns.
constexpr base::Seconds kReloadAnswerTimeout{600};

}  // namespace

base::Result<> reload_command(const ReloadArguments& arguments) {
  WT_ASSIGN(const base::Json answer,
            http_act(arguments.server, "/v1/reload", base::Json::object(), kReloadAnswerTimeout));
  if (arguments.json) {
    print_line(answer.dump());
  } else {
    print_changes(answer);
  }
  if (!answer["running"].boolean()) {
    return base::fail("the file was accepted, but a worker with the old settings is slow to stop")
        .fix("the change takes effect once it has. Watch `{}`", base::waltide_command("status"));
  }
  if (!arguments.json && !answer["changes"].items().empty()) print_line("Reloaded " + answer["file"].text() + ".");
  return {};
}

}  // namespace app
