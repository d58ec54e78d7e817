#include "connectors/postgres/tables/row_store_state.h"

#include <algorithm>

#include "base/text/text.h"

namespace connectors::postgres {
namespace {

using base::Json;
using schemas::Position;

/// From here on, a stored version number is this plus SchemaStore::serial_of(), and so needs no topic.
constexpr int32_t kFirstSerial = 1 << 30;
/// Every store has long purged the rows of older ones.
constexpr size_t kMaxRemovals = 256;

Position position_of(const Json& text) { return Position::parse(text.text()).value_or(Position()); }

/// A key has all of a table's partition columns. `numbers` are those of its columns.
bool is_within(const schemas::PartitionBounds& bounds, const std::vector<int32_t>& numbers, const Json& key) {
  return std::ranges::all_of(bounds, [&](const schemas::ColumnBounds& each) {
    const size_t place = std::ranges::find(numbers, each.number) - numbers.begin();
    return place < std::min(numbers.size(), key.items().size()) && each.contains(key.items()[place].text());
  });
}

}  // namespace

void RowStoreState::require_purge() {
  purge = true;
  ++purges;
}

void RowStoreState::add_removal(const schemas::PartitionBounds& bounds, Position at) {
  if (removals.size() == kMaxRemovals) removals.erase(removals.begin());
  removals.push_back({bounds, at});
  require_purge();
}

RowStore::Staleness RowStoreState::staleness(const schemas::TableSchema* shape) const {
  if (removals.empty() || shape == nullptr || !shape->has_identities()) return {floor};
  std::vector<int32_t> numbers;
  numbers.reserve(shape->key.size());
  for (const size_t column : shape->key) numbers.push_back(shape->identities[column].number);
  return {floor, [all = removals, numbers](std::string_view text) {
            const Json key = Json::parse(text).value_or(Json());
            const auto last = std::find_if(all.rbegin(), all.rend(), [&](const Removal& removal) {
              return is_within(removal.bounds, numbers, key);
            });
            return last == all.rend() ? Position() : last->at;
          }};
}

int32_t RowStoreState::stored_version(const stream::SchemaStore& schemas, const schemas::TableSchema& shape) const {
  return first_topic.empty() ? shape.version : kFirstSerial + static_cast<int32_t>(schemas.serial_of(shape));
}

base::Result<const schemas::TableSchema*> RowStoreState::shape_of(stream::SchemaStore& schemas,
                                                                  const std::string& topic, int32_t stored) const {
  if (stored < kFirstSerial) return schemas.get(first_topic.empty() ? topic : first_topic, stored);
  const schemas::TableSchema* shape = schemas.find_serial(stored - kFirstSerial);
  if (shape != nullptr) return shape;
  return base::fail("the row store has a row of topic {} in a shape that the log lacks", topic)
      .fix("stop Waltide, and delete `rows` in its data folder");
}

void RowStoreState::append_key(std::string& out, const schemas::TableSchema& reached, const schemas::TableSchema& shape,
                               schemas::Row row) const {
  std::string scratch;
  for (size_t place = 0; place < std::min(shape.key.size(), reached.key.size()); ++place) {
    out += place == 0 ? '{' : ',';
    base::append_json_string(out,
                             place < key_names.size() ? key_names[place] : reached.columns[reached.key[place]].name);
    out += ':';
    schemas::append_json_value(out, shape.columns[shape.key[place]], row[shape.key[place]].text, scratch);
  }
  out += '}';
}

Json RowStoreState::to_json() const {
  Json floors = Json::object();
  for (const auto& [number, position] : column_floors) floors.set(std::to_string(number), position.text());
  Json json = Json::object({{"store", store},
                            {"owed", fill_due},
                            {"purge", purge},
                            {"floor", floor.text()},
                            {"column_floors", floors},
                            {"partial", partial},
                            {"fills", fills},
                            {"purges", purges}});
  Json removed = Json::array();
  for (const auto& [bounds, at] : removals)
    removed.push(Json::object({{"bounds", schemas::encode_bounds(bounds)}, {"at", at.text()}}));
  if (!removals.empty()) json.set("removals", std::move(removed));
  if (!presumption.columns.empty()) {
    json.set("presumed", Json::object({{"columns", Json::array_of(presumption.columns)},
                                       {"since_ms", presumption.since_ms},
                                       {"tested", presumption.is_tested},
                                       {"used", presumption.is_used},
                                       {"floor", presumption.floor.text()}}));
  }
  if (id) json.set("id", *id);
  if (!first_topic.empty()) json.set("first_topic", first_topic);
  if (!key_names.empty()) json.set("key_names", Json::array_of(key_names));
  return json;
}

RowStoreState RowStoreState::from_json(const Json& json) {
  const Json& presumed = json["presumed"];
  RowStoreState state{.store = json["store"].text(),
                      .fill_due = json["owed"].boolean(),
                      .floor = position_of(json["floor"]),
                      .purge = json["purge"].boolean(),
                      .partial = json["partial"].boolean(),
                      // Release 0.1.0 kept no count.
                      .fills = json.has("fills") || json.is_null() ? json["fills"].integer() : 1,
                      .purges = json["purges"].integer(),
                      .presumption = {{},
                                      presumed["since_ms"].integer(),
                                      presumed["tested"].boolean(),
                                      presumed["used"].boolean(),
                                      position_of(presumed["floor"])},
                      .first_topic = json["first_topic"].text(),
                      .key_names = json["key_names"].texts()};
  for (const std::string& number : json["column_floors"].keys())
    state.column_floors[base::parse_number<int32_t>(number).value_or(0)] = position_of(json["column_floors"][number]);
  for (const Json& removal : json["removals"].items())
    state.removals.push_back({schemas::decode_bounds(removal["bounds"]), position_of(removal["at"])});
  for (const Json& number : presumed["columns"].items())
    state.presumption.columns.insert(static_cast<int32_t>(number.integer()));
  if (json.has("id")) state.id = json["id"].unsigned_integer();
  return state;
}

}  // namespace connectors::postgres
