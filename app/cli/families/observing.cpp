#include "app/cli/parser/families.h"
#include "app/cli/pipeline/commands.h"

namespace app {
namespace {

void add_status(Command& root) {
  auto& arguments = root.keep<StatusArguments>();
  Command& status = root.command("status", "Show the health and lag of each source and sink, or why one is behind",
                                 "status payment", [&] { return status_command(arguments); });
  status.option("NAME", &arguments.name, "One source or sink, to see where its time goes");
  status.server_option(arguments.server);
  status.option("--watch", &arguments.watch, "Show it again every second");
  status.option("--json", &arguments.json, "Print /v1/status, or the entry of NAME in it");
}

void add_tail(Command& root) {
  auto& arguments = root.keep<TailArguments>();
  Command& tail =
      root.command("tail", "Print events: as a diff on a terminal, and as JSON lines in a pipe",
                   "tail shop.public.products --where 'stock < 10'", [&] { return tail_command(arguments); });
  tail.option("NAME", &arguments.name, "A source, one of its tables, or any topic").required();
  tail.brokers_option(arguments.brokers);
  tail.option("--from-start", &arguments.from_start, "Begin with the oldest event");
  tail.option("--since", &arguments.since, "Begin this long ago, or at this time").excludes("--from-start");
  tail.option("--where", &arguments.where, "Only events that pass this rule");
  tail.option("--count", &arguments.count, "Stop after this many").range(0);
  tail.option("--json", &arguments.json, "Print JSON lines on a terminal too");
  tail.option("--diff", &arguments.diff, "Print a diff in a pipe too").excludes("--json");
  tail.option("--registry", &arguments.registry,
              "The schema registry of a plain topic in Avro, unless it is the built-in one")
      .from_variable("WALTIDE_REGISTRY");
  tail.option("--registry-ca", &arguments.registry_ca, "A PEM file with the authority of its certificate");
}

}  // namespace

void add_observing_commands(Command& root) {
  add_status(root);
  add_tail(root);
}

}  // namespace app
