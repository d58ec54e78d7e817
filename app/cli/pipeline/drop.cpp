#include <list>

#include "app/cli/common/output.h"
#include "app/cli/pipeline/commands.h"
#include "app/cli/replica/drop_target.h"
#include "app/node/host.h"
#include "app/pipeline/pipeline_file.h"
#include "app/verify/sink_choice.h"
#include "base/config/units.h"
#include "base/text/text.h"
#include "connectors/postgres/catalog/publication.h"
#include "connectors/postgres/startup/orphaned_slots.h"
#include "sinks/database/kind/kind.h"
#include "sinks/keyed/kind/kind.h"
#include "stream/connect.h"

namespace app {
namespace {

using base::Result;
using connectors::postgres::OrphanedSlot;
using connectors::postgres::Owner;

struct Database {
  base::pg::Connection connection;
  std::vector<OrphanedSlot> doomed;
};

/// A source without a slot name matches all of Waltide's slots in its database. `replica` is that of --target.
Result<Pipeline> pipeline_to_drop(const DropArguments& arguments, const std::optional<Pipeline>& replica) {
  const std::string& argument = arguments.file_or_url;
  std::error_code ignored;
  if (std::filesystem::exists(argument, ignored) || (!argument.contains("://") && !argument.contains('='))) {
    if (!arguments.slot.empty()) return base::bad_usage("a pipeline file names its own slots").fix("leave out --slot");
    return load_pipeline(argument);
  }
  Pipeline pipeline = replica.value_or(Pipeline{.sources = {{.url = argument}}});
  if (!arguments.slot.empty()) pipeline.sources.front().slot = arguments.slot;
  return pipeline;
}

/// What Waltide keeps for itself in the sink's target. Null if it keeps nothing.
const char* own_data_of(const Sink& sink) {
  if (sinks::keyed::KeyedConfig::of(sink) != nullptr) return "the sink's state";
  return sinks::database::DatabaseConfig::of(sink) != nullptr ? "Waltide's own tables" : nullptr;
}

/// What it does in the target of --target, and what it leaves in the others.
Result<std::vector<std::string>> clean_targets(const Pipeline& pipeline, const std::optional<Pipeline>& replica) {
  WT_ASSIGN(std::vector<std::string> lines, replica ? drop_from_target(*replica) : std::vector<std::string>());
  for (const Sink& sink : pipeline.sinks) {
    if (own_data_of(sink) == nullptr || (replica && replica->sinks.front().spec.name == sink.spec.name)) continue;
    lines.push_back(fmt::format("The target of sink {0} is as it was. --target {0} removes {1} from it.",
                                sink.spec.name, own_data_of(sink)));
  }
  return lines;
}

/// This pipeline's identity, as far as the flags and the working folder give it. An empty field matches anything.
Result<Owner> own_identity(const DropArguments& arguments) {
  if (!arguments.brokers.empty()) {
    const stream::Settings settings = load_pipeline(arguments.file_or_url).value_or(Pipeline()).kafka;
    WT_ASSIGN(std::string id, stream::outside_client(arguments.brokers, settings).cluster_id());
    return Owner{.cluster_id = std::move(id)};
  }
  std::error_code ignored;
  std::string folder = arguments.data_dir;
  if (folder.empty() && std::filesystem::exists(HostOptions().data_dir, ignored)) folder = HostOptions().data_dir;
  return Owner{.host = host_name(), .data_dir = folder.empty() ? "" : canonical_folder(folder)};
}

/// Why a leftover has to stay, if it does.
std::optional<std::string> objection(const OrphanedSlot& leftover, const Owner& self) {
  const auto differs = [](const std::string& ours, const std::string& theirs) {
    return !ours.empty() && ours != theirs;
  };
  if (const auto& owner = leftover.owner;
      owner && (differs(self.cluster_id, owner->cluster_id) || differs(self.host, owner->host) ||
                differs(self.data_dir, owner->data_dir))) {
    return "it belongs to another Waltide " + connectors::postgres::owner_text(*owner);
  }
  return leftover.in_use ? std::optional<std::string>("a running Waltide is using it") : std::nullopt;
}

std::string describe(const OrphanedSlot& leftover, const std::string& database) {
  std::vector<std::string> components;
  if (!leftover.slot.empty())
    components.push_back(
        fmt::format("slot {} (holding {} of WAL)", leftover.slot, base::size_text(leftover.held_bytes)));
  if (!leftover.publication.empty()) components.push_back("publication " + leftover.publication);
  return fmt::format("{} at {}", base::join(components, " and "), database);
}

}  // namespace

Result<> drop_command(const DropArguments& arguments) {
  std::optional<Pipeline> replica;
  if (!arguments.target.empty()) {
    WT_ASSIGN(replica, verify::pipeline_for(arguments.file_or_url, arguments.target));
  }
  WT_ASSIGN(const Pipeline pipeline, pipeline_to_drop(arguments, replica));
  const std::vector<Source>& sources = pipeline.sources;
  WT_ASSIGN(const Owner self, own_identity(arguments));
  std::list<Database> databases;
  base::Json found = base::Json::array();
  size_t doomed = 0;
  size_t kept = 0;
  for (const Source& source : sources) {
    WT_ASSIGN(auto connection, base::pg::Connection::open(source.url));
    WT_ASSIGN(std::vector<OrphanedSlot> leftovers, connectors::postgres::find_orphaned_slots(connection, source.slot));
    Database& database = databases.emplace_back(std::move(connection));
    for (OrphanedSlot& leftover : leftovers) {
      if (!source.slot.empty() && leftover.slot != source.slot && leftover.publication != source.publication) continue;
      const std::string text = describe(leftover, database.connection.label());
      const std::optional<std::string> reason = arguments.take_over ? std::nullopt : objection(leftover, self);
      if (!arguments.json) print_line(reason ? fmt::format("Keeping {}: {}", text, *reason) : "To drop: " + text);
      found.push(
          base::Json::object({{"database", database.connection.label()},
                              {"slot", leftover.slot.empty() ? base::Json() : leftover.slot},
                              {"publication", leftover.publication.empty() ? base::Json() : leftover.publication},
                              {"wal_held_bytes", leftover.held_bytes},
                              {"kept_because", reason ? base::Json(*reason) : base::Json()}}));
      ++(reason ? kept : doomed);
      if (!reason) database.doomed.push_back(std::move(leftover));
    }
  }
  std::vector<std::string> targets;
  const auto print_json = [&](size_t dropped) {
    if (arguments.json)
      print_line(
          base::Json::object({{"found", found}, {"dropped", dropped}, {"targets", base::Json::array_of(targets)}})
              .dump());
  };
  if (replica && kept == 0 && !arguments.json)
    print_line(fmt::format("To drop: {} in the target", own_data_of(replica->sinks.front())));
  if ((doomed > 0 || (replica && kept == 0)) && !arguments.yes) {
    const Result<> confirmed = confirm("A pipeline cannot go on without them. Drop them?", "dropped");
    if (!confirmed) print_json(0);
    WT_TRY(confirmed);
  }
  for (Database& database : databases) {
    for (const OrphanedSlot& leftover : database.doomed)
      WT_TRY(connectors::postgres::drop_orphaned_slot(database.connection, leftover));
  }
  if (!arguments.json && (doomed > 0 || kept == 0))
    print_line(doomed > 0 ? "Dropped." : "Waltide has left nothing there.");
  if (kept == 0) {
    WT_ASSIGN(targets, clean_targets(pipeline, replica));
  }
  print_json(doomed);
  for (const std::string& line : arguments.json ? std::vector<std::string>() : targets) print_line(line);
  // A whole database may well hold other pipelines' slots beside the ones that were meant.
  if (kept == 0 || (doomed > 0 && sources.front().slot.empty())) return {};
  return base::fail("{} dropped", doomed > 0 ? "not everything was" : "nothing was")
      .fix("stop the Waltide that uses it and name its --data-dir or --brokers, or pass --take-over");
}

}  // namespace app
