#include "app/cli/common/command_flags.h"
#include "app/cli/parser/families.h"
#include "app/cli/pipeline/commands.h"
#include "app/cli/pipeline/reload_command.h"
#include "app/node/node_flags.h"
#include "base/logging/json_log.h"

namespace app {
namespace {

using base::Result;

/// Also has the command's action read the --config file first.
void add_host_options(Command& to, HostOptions& host, NodeFlag::Of kind) {
  for (const NodeFlag& flag : node_flags()) {
    if (!flag.belongs_to(kind)) continue;
    to.option(std::string("--") + flag.name, &(host.*flag.value), flag.help)
        .from_variable(flag.variable())
        .with_default()
        .when_given([&host, &flag] { host.given.insert(flag.name); });
  }
  to.option("--insecure", &host.insecure, "Listen beyond loopback without authentication")
      .from_variable("WALTIDE_INSECURE");
  to.option("--config", &host.config, "A YAML file that gives any of the flags above").from_variable("WALTIDE_CONFIG");
  to.action = [&host, kind, action = std::move(to.action)]() -> Result<> {
    WT_TRY(read_node_config(host, kind));
    base::set_command_flags(flags_to_reach(host, kind == NodeFlag::Of::kServe));
    if (host.log_format == "json") {
      base::use_json_logs();
    } else if (host.log_format != "text") {
      return base::bad_usage("--log-format: '{}' is no format", host.log_format).fix("give text or json");
    }
    return action();
  };
}

void add_run_options(Command& to, RunArguments& run) {
  add_host_options(to, run.host, NodeFlag::Of::kRun);
  to.option("--only", &run.only, "Run only these sources and sinks").with_commas();
  to.option("--take-over", &run.take_over, "Claim a publication and slot that another cluster owns");
}

void add_demo(Command& root) {
  constexpr int32_t kUsualSeconds = 15;
  constexpr int32_t kMostSeconds = 86400;
  int32_t& seconds = root.keep<int32_t>() = kUsualSeconds;
  root.command("demo", "Run a throwaway shop with the three example pipelines", "demo --seconds 30",
               [&] { return demo_command(seconds); })
      .option("--seconds", &seconds, "How long the shop takes orders")
      .range(1, kMostSeconds)
      .with_default();
}

void add_replicate(Command& root) {
  auto& arguments = root.keep<ReplicateArguments>();
  Command& replicate = root.command("replicate", "Copy a PostgreSQL database into another database, then follow it",
                                    "replicate postgresql://db1/shop postgresql://db2/shop",
                                    [&] { return replicate_command(arguments); });
  replicate.option("SOURCE", &arguments.source, "The source's connection string").required();
  replicate.option("TARGET", &arguments.target, "A PostgreSQL connection string, a mysql:// URL, or sqlite:PATH")
      .required();
  replicate.option("--tables", &arguments.tables, "Only these, such as public.orders,sales.*").with_commas();
  replicate.option("--existing", &arguments.existing, "What to do about target tables that have rows")
      .one_of({"refuse", "replace", "merge"})
      .with_default();
  replicate.option("--schema", &arguments.schema, "With full, the target gets all that pg_dump would give it")
      .one_of({"tables", "full"})
      .with_default();
  replicate.option("--publication", &arguments.publication, "The publication to read, such as an administrator's");
  replicate.option("--slot", &arguments.slot, "The name of the replication slot");
  add_run_options(replicate, arguments.run);
}

}  // namespace

void add_running_commands(Command& root) {
  add_demo(root);
  add_replicate(root);

  auto& arguments = root.keep<RunArguments>();
  Command& run = root.command("run", "Run a pipeline file, with a broker of its own", "run examples/replica.yaml",
                              [&] { return run_command(arguments); });
  run.option("FILE", &arguments.file, "The pipeline file").required();
  add_run_options(run, arguments);

  auto& reloading = root.keep<ReloadArguments>();
  Command& reload = root.command("reload", "Have a running `waltide run` read its file again", "reload",
                                 [&] { return reload_command(reloading); });
  reload.server_option(reloading.server);
  reload.json_flag(reloading.json);

  auto& host = root.keep<HostOptions>();
  Command& serve = root.command("serve", "Run one node of a cluster", "serve --data-dir /var/lib/waltide",
                                [&] { return serve_command(host); });
  add_host_options(serve, host, NodeFlag::Of::kServe);
}

}  // namespace app
