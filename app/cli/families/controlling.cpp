#include "app/cli/parser/families.h"
#include "app/cli/pipeline/control.h"

namespace app {

void add_control_commands(Command& root) {
  auto& arguments = root.keep<ControlArguments>();
  const auto add = [&](Command& parent, const char* name, const char* summary, const char* example,
                       base::Result<> (*act)(const ControlArguments&)) -> Command& {
    Command& added = parent.command(name, summary, example, [&arguments, act] { return act(arguments); });
    added.option("NAME", &arguments.name, "Its name in the pipeline file").required();
    added.server_option(arguments.server);
    added.json_flag(arguments.json);
    return added;
  };
  add(root, "resync", "Copy a source's tables again while it streams", "resync shop --table public.orders",
      resync_command)
      .option("--table", &arguments.tables, "Only this table or pattern; may be repeated")
      .with_commas();
  Command& backfill = add(root, "backfill", "Give the current rows to one sink alone",
                          "backfill search --table public.products", backfill_command);
  backfill.option("--table", &arguments.tables, "Only this table or pattern; may be repeated").with_commas();
  backfill.option("--where", &arguments.where, "Only the rows that match this rule");
  backfill.option("--wait", &arguments.wait, "Show the progress until all rows are in the log");
  add(root, "pause", "Stop a source or sink in every process, until it is resumed", "pause payment", pause_command);
  add(root, "resume", "Let a source or sink go on", "resume payment", resume_command)
      .option("--accept-gap", &arguments.accept_gap, "Also accept all of a hook's gaps");
  Command& gap = root.command("gap", "Manage the spans of events that a hook has missed", "gap list payment");
  add(gap, "list", "List those that are open, with their ids", "gap list payment", gap_list_command);
  add(gap, "accept", "Accept that their events are missed for good", "gap accept payment 3f9a61c2", gap_accept_command)
      .option("ID,--id", &arguments.ids, "Only these gaps, and only if they have not changed; the default is all")
      .with_commas();
  Command& replay =
      add(root, "replay", "Have a hook send its events again", "replay payment --since 1h", replay_command);
  replay.option("--since", &arguments.since, "This long ago, at this time, or start").required();
  replay.option("--dry-run", &arguments.dry_run, "Only count them");

  Command& dead = root.command("dead", "Manage a hook's dead letters", "dead list notify");
  const char* filter_help = "Only those with all these words in their id, topic, table, operation, key or error";
  Command& list =
      add(dead, "list", "List them, oldest first", "dead list notify --filter 'orders 422'", dead_list_command);
  list.option("--filter", &arguments.filter, filter_help);
  list.option("--skip", &arguments.skip, "Leave out this many at the start").range(0);
  list.option("--limit", &arguments.limit, "How many at most").range(0).with_default();
  for (Command* each : {&add(dead, "retry", "Send them again", "dead retry notify", dead_retry_command),
                        &add(dead, "drop", "Delete them", "dead drop notify", dead_drop_command)}) {
    each->option("ID,--id", &arguments.ids, "Only these events; the default is all");
    each->option("--letter", &arguments.letters, "Only the letter with this number; may be repeated").with_commas();
    each->option("--filter", &arguments.filter, filter_help).when_given([&arguments] { arguments.has_filter = true; });
    each->option("--below", &arguments.below, "Only the letters with lower numbers").range(0);
    each->option("--count", &arguments.count, "Do nothing unless it is this many letters").range(0);
  }
}

}  // namespace app
