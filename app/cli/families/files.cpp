#include "app/cli/parser/families.h"
#include "app/cli/pipeline/apply.h"
#include "app/cli/pipeline/commands.h"
#include "app/cli/pipeline/init.h"
#include "app/cli/pipeline/init_debezium.h"
#include "app/cli/pipeline/preview_command.h"

namespace app {
namespace {

void add_init(Command& root) {
  auto& arguments = root.keep<InitArguments>();
  auto& connector = root.keep<std::string>();
  const auto action = [&]() -> base::Result<> {
    if (!connector.empty()) return init_from_debezium(connector);
    if (arguments.source.empty()) return base::bad_usage("SOURCE is required").fix("give it, or --from-debezium");
    return init_command(arguments);
  };
  Command& init = root.command("init", "Print a starter pipeline file, made from a database's tables",
                               "init postgresql://db1/shop > shop.yaml", action);
  init.option("SOURCE", &arguments.source, "The source's connection string");
  init.option("--name", &arguments.name, "The pipeline's name; by default that of the file it is saved as");
  init.json_flag(arguments.json);
  init.option("--from-debezium", &connector, "Translate the Debezium connector in this JSON file instead")
      .excludes("SOURCE")
      .excludes("--name")
      .excludes("--json");
}

void add_check(Command& root) {
  auto& arguments = root.keep<CheckArguments>();
  Command& check = root.command("check", "Check a pipeline file and its databases, and print each fix",
                                "check shop.yaml", [&] { return check_command(arguments); });
  check.option("FILE", &arguments.file, "The pipeline file").required();
  check.option("--offline", &arguments.offline, "Check only the file");
  check.option("--fix", &arguments.fix, "Run the SQL that fixes a source's tables").excludes("--offline");
  check.json_flag(arguments.json);
  check.option("--data-dir", &arguments.host.data_dir, "The folder whose disk must hold the copy")
      .from_variable("WALTIDE_DATA_DIR")
      .with_default();
  check.option("--brokers", &arguments.host.brokers, "The log will be in this cluster, and not in that folder")
      .from_variable("WALTIDE_BROKERS");
  check.login_options();
}

void add_preview(Command& root) {
  auto& arguments = root.keep<PreviewArguments>();
  Command& preview =
      root.command("preview", "Print the requests that a hook would send for recent events, and send none",
                   "preview shop.yaml low_stock --since 1h", [&] { return preview_command(arguments); });
  preview.option("FILE", &arguments.file, "The pipeline file").required();
  preview.option("SINK", &arguments.sink, "One of its hooks, which need not run yet").required();
  preview.brokers_option(arguments.brokers);
  preview.option("--since", &arguments.since, "Read the events from this long ago, or from this time");
  preview.option("--events", &arguments.events, "Read only the newest so many; without --since, 1000")
      .range(1, kMostEventsToPreview);
  preview.option("--count", &arguments.count, "Print the last so many requests and errors")
      .range(0, kMostEventsToPreview)
      .with_default();
  preview.json_flag(arguments.json);
}

void add_apply(Command& root) {
  auto& arguments = root.keep<ApplyArguments>();
  Command& apply = root.command("apply", "Hand a pipeline to a cluster, or change it", "apply shop.yaml --dry-run",
                                [&] { return apply_command(arguments); });
  apply.option("FILE", &arguments.file, "The pipeline file, whose variables each worker fills in").required();
  apply.server_option(arguments.server);
  apply.option("--dry-run", &arguments.dry_run, "Only check it, and show what would change");
  apply.option("-y,--yes", &arguments.yes, "Remove sources and sinks without asking");
  apply.option("--remove", &arguments.remove, "Remove the whole pipeline, for which FILE can also be its name");
  apply.option("--offline", &arguments.offline, "Do not check it against its databases");
  apply.option("--store-secrets", &arguments.store_secrets, "Store a file that spells out a password or a secret");
  apply.option("--take-over", &arguments.take_over, "Claim a publication and slot that another cluster owns")
      .excludes("--remove");
  apply.json_flag(arguments.json);
}

void add_drop(Command& root) {
  auto& arguments = root.keep<DropArguments>();
  Command& drop = root.command("drop", "Remove the slots and publications that Waltide made", "drop shop.yaml --yes",
                               [&] { return drop_command(arguments); });
  drop.option("FILE_OR_SOURCE", &arguments.file_or_url, "A pipeline file, or a source's connection string").required();
  drop.option("--target", &arguments.target,
              "Also Waltide's own state in a target: a sink's name, or the TARGET of `replicate`");
  drop.option("--slot", &arguments.slot, "With a connection string, only the slot of this name");
  drop.option("--data-dir", &arguments.data_dir, "Only those of the node with this data folder")
      .from_variable("WALTIDE_DATA_DIR");
  drop.option("--brokers", &arguments.brokers, "Only those of this cluster").from_variable("WALTIDE_BROKERS");
  drop.option("-y,--yes", &arguments.yes, "Do not ask");
  drop.option("--take-over", &arguments.take_over, "Also those that are in use or belong to another cluster");
  drop.login_options();
  drop.json_flag(arguments.json);
}

}  // namespace

void add_file_commands(Command& root) {
  add_init(root);
  add_check(root);
  add_preview(root);
  add_apply(root);
  add_drop(root);
}

}  // namespace app
