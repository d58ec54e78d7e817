#include "connectors/postgres/tables/name_store.h"

namespace connectors::postgres {
namespace {

using base::Json;

std::string names_key(std::string_view source) { return fmt::format("names/{}", source); }

}  // namespace

Json stored_names(const stream::ControlLog& control, std::string_view source) {
  const stream::ControlRecord* record = control.find(names_key(source));
  return record == nullptr ? Json() : record->body["history"];
}

base::Result<> store_names(const stream::Client& client, stream::ControlLog& control, std::string_view source,
                           const NameHistory& names) {
  const Json history = names.to_json();
  if (stored_names(control, source) == history) return {};
  const Json::Member record[] = {{names_key(source), Json::object({{"history", history}})}};
  WT_TRY(stream::write_control_records(client, record));
  return {};
}

NameHistory recover_names(LogWriter& writer, std::string_view source, const Json& in_comment) {
  if (const Json stored = stored_names(writer.control(), source); !stored.is_null())
    return NameHistory::from_json(stored);
  NameHistory names = NameHistory::from_json(in_comment);
  // The marks of release 0.1.0 have each table's OID, and list the columns that were hidden in it and its partitions.
  for (const auto& [topic, mark] : writer.recovered().total().tables) {
    const schemas::TableSchema* table = writer.schemas().latest(topic);
    const Json progress = mark.parsed_progress();
    if (table == nullptr || !progress.has("fingerprint")) continue;
    names.recall(static_cast<Oid>(progress["fingerprint"]["oid"].integer()), table->name);
    for (const Json& hidden : progress["hidden"].items()) {
      names.recall(static_cast<Oid>(hidden["relation"].integer()), table->name,
                   static_cast<int32_t>(hidden["number"].integer()), hidden["name"].text());
    }
  }
  return names;
}

}  // namespace connectors::postgres
