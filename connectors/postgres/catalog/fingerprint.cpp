#include "connectors/postgres/catalog/fingerprint.h"

#include <algorithm>

#include "base/result.h"

namespace connectors::postgres {
namespace {

using base::Json;

Json encode_column(const ColumnFingerprint& column) {
  const std::string flags =
      fmt::format("{}{}{}", column.in_key ? "K" : "", column.generated ? "G" : "", column.has_missing_value ? "F" : "");
  Json enum_labels = Json::object();
  for (const auto& [oid, label] : column.enum_labels) enum_labels.set(oid, label);
  return Json::array({column.number, column.name, column.type, column.definition, column.rule, flags,
                      Json::array_of(column.labels), Json::array_of(column.dependents), column.type_oid, enum_labels});
}

ColumnFingerprint decode_column(std::vector<Json> parts) {
  parts.resize(10);
  const std::string& flags = parts[5].text();
  ColumnFingerprint column{static_cast<int32_t>(parts[0].integer()),
                           parts[1].text(),
                           parts[2].text(),
                           parts[3].text(),
                           parts[4].text(),
                           parts[6].texts(),
                           flags.contains('K'),
                           flags.contains('G'),
                           flags.contains('F'),
                           parts[7].texts(),
                           static_cast<uint32_t>(parts[8].integer())};
  for (const std::string& oid : parts[9].keys()) column.enum_labels[oid] = parts[9][oid].text();
  return column;
}

/// The key is stored as JSON text of its columns' names, its constraint and its collations.
std::string encode_key(const Fingerprint& print) {
  Json names = Json::array();
  for (const int32_t number : print.key) names.push(print.column(number)->name);
  const auto parsed = [](const std::string& text) { return Json::parse(text).value_or(Json()); };
  return Json::array({names, parsed(print.key_constraint), parsed(print.key_collations)}).dump();
}

void decode_key(const std::string& text, Fingerprint& print) {
  std::vector<Json> parts = Json::parse(text).value_or(Json()).items();
  parts.resize(3);
  for (const std::string& name : parts[0].texts()) {
    if (const ColumnFingerprint* column = print.column(name)) print.key.push_back(column->number);
  }
  if (!parts[1].is_null()) print.key_constraint = parts[1].dump();
  if (!parts[2].is_null()) print.key_collations = parts[2].dump();
}

}  // namespace

const ColumnFingerprint* Fingerprint::column(int32_t number) const {
  const auto found = std::ranges::find(columns, number, &ColumnFingerprint::number);
  return found == columns.end() ? nullptr : &*found;
}

const ColumnFingerprint* Fingerprint::column(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &ColumnFingerprint::name);
  return found == columns.end() ? nullptr : &*found;
}

const PartitionFingerprint* Fingerprint::partition(std::string_view partition_oid) const {
  const auto found = std::ranges::find(partitions, partition_oid, &PartitionFingerprint::oid);
  return found == partitions.end() ? nullptr : &*found;
}

Json Fingerprint::to_json() const {
  Json column_list = Json::array();
  for (const ColumnFingerprint& each : columns) column_list.push(encode_column(each));
  Json partition_list = Json::array();
  for (const PartitionFingerprint& each : partitions) {
    partition_list.push(Json::array({each.oid, each.file, each.attached, each.untouched, each.parent,
                                     schemas::encode_bounds(each.bounds), each.has_exact_bounds}));
  }
  return Json::object({{"oid", oid},
                       {"membership", membership},
                       {"always_member", always_member},
                       {"key", encode_key(*this)},
                       {"storage", storage},
                       {"numbered", numbered},
                       {"columns", column_list},
                       {"partitions", partition_list},
                       {"publication_settings", publication_settings}});
}

Fingerprint Fingerprint::from_json(const Json& json) {
  Fingerprint print{.oid = static_cast<uint32_t>(json["oid"].integer()),
                    .membership = json["membership"].text(),
                    .always_member = json["always_member"].boolean(),
                    .storage = json["storage"].text(),
                    .numbered = static_cast<int32_t>(json["numbered"].integer()),
                    .publication_settings = json["publication_settings"].text()};
  for (const Json& each : json["columns"].items()) print.columns.push_back(decode_column(each.items()));
  decode_key(json["key"].text(), print);
  for (const Json& each : json["partitions"].items()) {
    std::vector<Json> parts = each.items();
    parts.resize(7);
    print.partitions.push_back({parts[0].text(), parts[1].text(), parts[2].text(), parts[3].boolean(), parts[4].text(),
                                schemas::decode_bounds(parts[5]), parts[6].boolean()});
  }
  return print;
}

}  // namespace connectors::postgres
