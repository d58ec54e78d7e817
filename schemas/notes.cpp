#include "schemas/notes.h"

#include <algorithm>

#include "schemas/topics.h"

namespace schemas {
namespace {

using base::Json;

std::string resync_key(std::string_view source, const TableName& table) {
  return "resync/" + table_topic(source, table);
}

std::string gap_prefix(std::string_view source) { return fmt::format("gap/{}/", source); }

std::string census_key(std::string_view source) { return fmt::format("census/{}", source); }

Gap decode_gap(const ControlLog::Note& note) {
  const Json& body = note.body;
  Gap gap{{},          body["from_ms"].integer(), body["to_ms"].integer(), body["reason"].text(),
          note.offset, body["ops"].text()};
  for (const Json& table : body["tables"].items()) {
    if (const std::vector<std::string> parts = table.texts(); parts.size() == 2)
      gap.tables.push_back({parts[0], parts[1]});
  }
  return gap;
}

}  // namespace

void Gap::add(const TableName& table, std::span<const TableName> ancestors) {
  if (std::ranges::count(tables, table) == 0) tables.push_back(table);
  std::ranges::copy_if(ancestors, std::back_inserter(tables),
                       [&](const TableName& name) { return std::ranges::count(tables, name) == 0; });
}

base::Result<int64_t> request_resync(const base::kafka::Cluster& cluster, std::string_view source,
                                     std::span<const TableName> tables, std::string_view reason) {
  std::vector<Json::Member> notes;
  for (const TableName& table : tables)
    notes.emplace_back(resync_key(source, table), Json::object({{"reason", reason}}));
  return post_notes(cluster, notes);
}

const ControlLog::Note* find_resync(const ControlLog& control, std::string_view source, const TableName& table) {
  return control.find(resync_key(source, table));
}

base::Result<> post_gap(const base::kafka::Cluster& cluster, std::string_view source, std::string_view id,
                        const Gap& gap) {
  Json tables = Json::array();
  for (const TableName& table : gap.tables) tables.push(Json::array({table.schema, table.table}));
  const Json::Member note[] = {{gap_prefix(source).append(id), Json::object({{"tables", tables},
                                                                             {"from_ms", gap.from_ms},
                                                                             {"to_ms", gap.to_ms},
                                                                             {"reason", gap.reason},
                                                                             {"ops", gap.ops}})}};
  WT_TRY(post_notes(cluster, note));
  return {};
}

std::optional<Gap> find_gap(const ControlLog& control, std::string_view source, std::string_view id) {
  const ControlLog::Note* note = control.find(gap_prefix(source).append(id));
  return note == nullptr ? std::nullopt : std::optional(decode_gap(*note));
}

std::vector<Gap> find_gaps(const ControlLog& control, std::string_view source) {
  std::vector<Gap> gaps;
  for (const auto& [key, note] : control.with_prefix(gap_prefix(source))) gaps.push_back(decode_gap(note));
  std::ranges::sort(gaps, {}, &Gap::offset);
  return gaps;
}

base::Result<> post_census(const base::kafka::Cluster& cluster, std::string_view source, const Census& census) {
  Json awaited = Json::object();
  for (const auto& [table, since_ms] : census.awaited) awaited.set(table, since_ms);
  const Json::Member note[] = {{census_key(source), Json::object({{"tables", Json::array_of(census.tables)},
                                                                  {"awaited", awaited},
                                                                  {"selected", Json::array_of(census.selected)},
                                                                  {"excluded", Json::array_of(census.excluded)}})}};
  WT_TRY(post_notes(cluster, note));
  return {};
}

std::optional<Census> find_census(const ControlLog& control, std::string_view source) {
  const ControlLog::Note* note = control.find(census_key(source));
  if (note == nullptr) return std::nullopt;
  const Json& body = note->body;
  Census census{.selected = body["selected"].texts(), .excluded = body["excluded"].texts()};
  for (const Json& table : body["tables"].items()) census.tables.insert(table.text());
  for (const std::string& table : body["awaited"].keys()) census.awaited[table] = body["awaited"][table].integer();
  return census;
}

}  // namespace schemas
