#include "app/verify/cutover.h"

#include "app/cli/common/output.h"
#include "app/cli/replica/replica_commands.h"
#include "app/node/signals.h"
#include "base/config/units.h"
#include "base/text/json.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using verify::Cutover;

Json to_json(const std::string& source, const Cutover& done) {
  Json sequences = Json::array();
  for (const auto& [name, value] : done.sequences) sequences.push(Json::object({{"name", name}, {"value", value}}));
  return Json::object({{"source", source},
                       {"lsn", schemas::lsn_text(done.lsn)},
                       {"tables", done.tables},
                       {"sequences", sequences},
                       {"not_copied", Json::array_of(done.not_copied)},
                       {"obstacles", Json::array_of(done.obstacles)}});
}

void print(const std::string& source, const Cutover& done) {
  print_line(fmt::format("The target has {} table{} of source {}, with all that was committed up to {}.", done.tables,
                         done.tables == 1 ? "" : "s", source, schemas::lsn_text(done.lsn)));
  for (const auto& [name, value] : done.sequences) print_line(fmt::format("Set sequence {} to {}.", name, value));
  for (const auto& [heading, items] :
       {std::pair("Not copied:", &done.not_copied), std::pair("Not ready:", &done.obstacles)}) {
    if (!items->empty()) print_line(heading);
    for (const std::string& item : *items) print_line("  " + item);
  }
}

}  // namespace

Result<> cutover_command(const CutoverArguments& arguments) {
  WT_ASSIGN(const Pipeline pipeline, verify::pipeline_for(arguments.file, arguments.sink));
  const Sink& sink = pipeline.sinks.front();
  WT_ASSIGN(const base::Millis timeout, base::parse_duration(arguments.timeout));
  const std::stop_token stop = stop_on_signal();
  Json sources = Json::array();
  size_t obstacles = 0;
  for (const Source& source : pipeline.sources) {
    WT_ASSIGN(const auto replica, verify::Replica::open(sink, source, timeout, stop));
    WT_ASSIGN(const Cutover done, prepare_cutover(*replica));
    obstacles += done.obstacles.size();
    arguments.json ? sources.push(to_json(source.spec.name, done)) : print(source.spec.name, done);
  }
  if (arguments.json) print_line(Json::object({{"ok", obstacles == 0}, {"sources", sources}}).dump());
  if (obstacles == 0) return {};
  return base::fail("the target is not ready").fix("fix what is listed, and run this again");
}

}  // namespace app
