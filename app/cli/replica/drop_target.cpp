#include "app/cli/replica/drop_target.h"

#include "app/cli/common/output.h"
#include "base/text/text.h"
#include "sinks/database/kind/kind.h"
#include "sinks/database/state/managed_tables.h"
#include "sinks/keyed/kind/kind.h"

namespace app {
namespace {

using base::Result;
using sinks::database::Target;
using sinks::database::Writer;

/// A keyed sink's worker that has lost its claim has made another by then.
constexpr base::Seconds kReclaimTime{4};

Result<> describe_remains(Target& target, const sinks::database::ManagedTables& managed, const Writer& writer,
                          std::vector<std::string>& lines) {
  std::set<std::string> columns;
  std::vector<const sinks::database::Table*> tables;
  for (const auto& [topic, kept] : managed.all()) {
    columns.insert({kept.state.owner_column, kept.state.deleted_column});
    if (kept.table) tables.push_back(&*kept.table);
  }
  columns.erase("");
  lines.push_back(fmt::format(
      "Left behind: {} of source {}, with the rows{}.", count_of(std::ssize(managed.all()), "table"), writer.source,
      columns.empty()
          ? ""
          : ", and with Waltide's column " + base::join(std::vector(columns.begin(), columns.end()), " and ")));
  WT_ASSIGN(const auto unbuilt, target.unbuilt(tables, false));
  for (const sinks::database::UnbuiltObject& each : unbuilt)
    lines.push_back(
        fmt::format("Not built: {}.{}", each.what, each.sql.empty() ? "" : " To make it, run " + each.sql + ";"));
  return {};
}

Result<std::vector<std::string>> drop_from_database(const Pipeline& pipeline) {
  const Sink& sink = pipeline.sinks.front();
  const sinks::database::DatabaseConfig& config = *sinks::database::DatabaseConfig::of(sink);
  WT_ASSIGN(const auto target, config.open_target({}));
  std::vector<std::string> lines;
  std::string outcome = "The target has none of Waltide's own tables.";
  for (const Source& source : pipeline.sources) {
    const Writer writer{sink.spec, config.options(), source.spec.name};
    sinks::database::StateTables state_tables(*target, writer);
    WT_ASSIGN(const bool has_state, state_tables.exist());
    if (!has_state) continue;
    WT_ASSIGN(const bool is_stopped, state_tables.take_over(0));
    if (!is_stopped) return base::fail("{} is still at work in the target", writer.label()).fix("stop it first");
    sinks::database::ManagedTables managed(*target, state_tables, writer);
    WT_TRY(managed.load());
    WT_TRY(describe_remains(*target, managed, writer, lines));
    WT_ASSIGN(const bool is_all_gone, state_tables.remove());
    outcome = is_all_gone
                  ? "Dropped Waltide's own tables from the target."
                  : "Deleted this sink's rows from Waltide's own tables in the target, which other sinks still use.";
  }
  if (const auto& history = config.options().history)
    lines.push_back(fmt::format("Left behind: the history in table {}.",
                                sinks::database::name_text(target->dialect().target_name(*history))));
  lines.insert(lines.begin(), outcome);
  return lines;
}

/// Erases the sink's records and requests, and drops the copies that nobody reads. Gives the places of the others.
Result<std::vector<std::string>> remove_keyed_state(sinks::keyed::Target& target, const sinks::keyed::Traits& traits,
                                                    const std::string& sink) {
  WT_ASSIGN(const sinks::keyed::StateRecords records, target.claim());
  base::sleep_for({}, kReclaimTime);
  if (const Result<> is_ours = target.check_claim(); !is_ours) {
    if (is_ours.error().message != sinks::keyed::lost_claim().error().message) return base::Failure(is_ours.error());
    return base::fail("sink {} is still at work in the target", sink).fix("stop it first");
  }
  WT_ASSIGN(const std::vector<sinks::keyed::FoundCopy> copies, target.list_copies());
  std::set<std::string> places;
  for (const sinks::keyed::FoundCopy& copy : copies) {
    if (copy.is_published || traits.builds_in_place) {
      places.insert(copy.place);
    } else {
      WT_TRY(target.drop(copy));
    }
  }
  WT_ASSIGN(const std::vector<std::string> requests, target.requests());
  for (const std::string& request : requests) WT_TRY(target.remove_request(request));
  std::vector<std::pair<std::string, std::string>> erased;
  for (const auto& [name, text] : records) erased.emplace_back(name, "");
  if (!erased.empty()) WT_TRY(target.store(erased));
  return std::vector(places.begin(), places.end());
}

Result<std::vector<std::string>> drop_from_keyed_target(const Pipeline& pipeline) {
  const Sink& sink = pipeline.sinks.front();
  const sinks::keyed::Options& options = sinks::keyed::KeyedConfig::of(sink)->options();
  std::vector<std::string> lines = {"The target has none of the sink's state."};
  for (const Source& source : pipeline.sources) {
    WT_ASSIGN(const auto target, options.connect(sink.spec, source.spec.name, {}));
    WT_ASSIGN(const sinks::keyed::StateRecords records, target->load());
    if (records.empty()) continue;
    WT_ASSIGN(const std::vector<std::string> places,
              remove_keyed_state(*target, options.target->traits(), sink.spec.name));
    lines.front() = "Removed the sink's state from the target.";
    if (places.empty()) continue;
    lines.push_back(
        fmt::format("Left behind: {} of source {}, with the rows and the record that they are this sink's: {}.",
                    count_of(std::ssize(places), "table"), source.spec.name, base::join(places, ", ")));
  }
  return lines;
}

}  // namespace

Result<std::vector<std::string>> drop_from_target(const Pipeline& pipeline) {
  return sinks::keyed::KeyedConfig::of(pipeline.sinks.front()) != nullptr ? drop_from_keyed_target(pipeline)
                                                                          : drop_from_database(pipeline);
}

}  // namespace app
