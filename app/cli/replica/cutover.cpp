#include "app/verify/cutover.h"

#include "app/cli/common/output.h"
#include "app/cli/replica/replica_commands.h"
#include "app/node/signals.h"
#include "app/verify/sink_choice.h"
#include "base/config/units.h"
#include "base/logging/log.h"
#include "base/text/json.h"
#include "sinks/database/kind/kind.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using verify::Cutover;

constexpr const char* kStillWritten =
    "The source is still being written, so this was only a rehearsal. Stop the application's writes, and run this "
    "again.";

Json to_json(const std::string& source, const Cutover& done) {
  Json sequences = Json::array();
  for (const auto& [name, value] : done.sequences) sequences.push(Json::object({{"name", name}, {"value", value}}));
  return Json::object({{"source", source},
                       {"lsn", schemas::lsn_text(done.lsn)},
                       {"tables", done.tables},
                       {"sequences", sequences},
                       {"source_is_written", done.is_source_written},
                       {"mended", Json::array_of(done.mended)},
                       {"large_objects", done.large_objects},
                       {"materialized_views", done.materialized_views},
                       {"sql", done.sql},
                       {"not_copied", Json::array_of(done.not_copied)},
                       {"obstacles", Json::array_of(done.obstacles)}});
}

void print(const std::string& source, const Cutover& done) {
  print_line(fmt::format("The target has {} table{} of source {}, with all that was committed up to {}.", done.tables,
                         done.tables == 1 ? "" : "s", source, schemas::lsn_text(done.lsn)));
  for (const auto& [name, value] : done.sequences) print_line(fmt::format("Set sequence {} to {}.", name, value));
  if (done.large_objects > 0) print_line(fmt::format("Copied {}.", count_of(done.large_objects, "large object")));
  if (done.materialized_views > 0)
    print_line(fmt::format("Refreshed {}.", count_of(done.materialized_views, "materialized view")));
  for (const auto& [heading, items] :
       {std::pair("Mended:", &done.mended), std::pair("Not copied, or different:", &done.not_copied),
        std::pair("Not ready:", &done.obstacles)}) {
    if (!items->empty()) print_line(heading);
    for (const std::string& item : *items) print_line("  " + item);
  }
  if (done.obstacles.empty() && done.not_copied.empty()) print_line("The two schemas are the same.");
  print_line(done.is_source_written ? kStillWritten : "Nothing was written to the source while this ran.");
}

}  // namespace

Result<> cutover_command(const CutoverArguments& arguments) {
  WT_ASSIGN(const Pipeline pipeline, verify::pipeline_for(arguments.file, arguments.sink));
  const Sink& sink = pipeline.sinks.front();
  if (sinks::database::DatabaseConfig::of(sink) == nullptr) {
    return base::bad_usage(
               "the target of sink {} cannot take its source's place: `cutover` is for PostgreSQL, MySQL, MariaDB and "
               "SQLite targets",
               sink.spec.name)
        .fix("to compare it with its source, run `verify` in place of `cutover`");
  }
  WT_ASSIGN(const base::Millis timeout, base::parse_duration(arguments.timeout));
  const std::stop_token stop = stop_on_signal();
  Json sources = Json::array();
  size_t obstacles = 0;
  bool has_sql = false;
  for (const Source& source : pipeline.sources) {
    WT_ASSIGN(const auto replica, verify::DatabaseReplica::open(sink, source, timeout, stop));
    if (arguments.sql && !replica->target().dialect().has_source_sql())
      return base::bad_usage("--sql is for a PostgreSQL target").fix("leave it out, and make what is listed by hand");
    WT_ASSIGN(const Cutover done, prepare_cutover(*replica));
    obstacles += done.obstacles.size();
    has_sql = has_sql || !done.sql.empty();
    if (arguments.json) {
      sources.push(to_json(source.spec.name, done));
    } else if (arguments.sql) {
      fmt::print("{}", done.sql);
      if (done.is_source_written) base::log_warn("{}", kStillWritten);
    } else {
      print(source.spec.name, done);
    }
  }
  if (arguments.json) print_line(Json::object({{"ok", obstacles == 0}, {"sources", sources}}).dump());
  if (obstacles == 0) return {};
  return base::fail("the target is not ready")
      .fix("{}, and run this again", arguments.sql && has_sql ? "run this SQL in the target"
                                     : has_sql                ? "run the SQL that --sql prints"
                                                              : "fix what is listed");
}

}  // namespace app
