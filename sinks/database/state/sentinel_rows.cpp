#include "sinks/database/state/sentinel_rows.h"

#include <algorithm>
#include <bit>

#include "base/text/json.h"

namespace sinks::database {
namespace {

using base::Json;

constexpr size_t kMaxSentinels = 4;
constexpr size_t kMaxKeyBytes = 2048;

}  // namespace

SentinelRows::Sentinel SentinelRows::sentinel_of(std::string_view key, const Table& table, schemas::Row row) {
  Sentinel sentinel{std::string(key)};
  for (const size_t column : table.matched())
    sentinel.cells.push_back(row[column].is_null() ? std::nullopt : std::optional<std::string>(row[column].text));
  return sentinel;
}

void SentinelRows::written(std::string_view key, const Table& table, schemas::Row row) {
  if (active_.empty()) fresh_ = true;
  if (!fresh_ && active_.size() == kMaxSentinels) return;
  // Taking the 1st, 2nd, 4th, 8th... row spreads them, so that deleting a few rows does not look like emptying.
  if ((!std::has_single_bit(++count_) && !active_.empty()) || key.size() > kMaxKeyBytes) return;
  std::vector<Sentinel>& list = fresh_ ? active_ : candidates_;
  if (std::ranges::count(active_, key, &Sentinel::key) + std::ranges::count(candidates_, key, &Sentinel::key) > 0)
    return;
  if (list.size() == kMaxSentinels) list.erase(list.begin() + 1);
  list.push_back(sentinel_of(key, table, row));
  changed_ = changed_ || fresh_;
}

void SentinelRows::add_sampled(const Table& table, schemas::Row row) {
  size_t bytes = 0;
  for (const schemas::Cell& cell : row) bytes += cell.text.size();
  if (bytes > kMaxKeyBytes) return;
  active_.push_back(sentinel_of("", table, row));
  changed_ = true;
}

bool SentinelRows::has_sampled() const {
  return std::ranges::any_of(active_, [](const Sentinel& sentinel) { return sentinel.key.empty(); });
}

void SentinelRows::removed(std::string_view key) {
  const auto is_it = [&](const Sentinel& sentinel) { return sentinel.key == key || sentinel.key.empty(); };
  std::erase_if(candidates_, is_it);
  if (std::erase_if(active_, is_it) == 0) return;
  changed_ = true;
  count_ = 0;
}

void SentinelRows::clear() {
  const bool changed = changed_ || !active_.empty();
  *this = {};
  changed_ = changed;
}

std::vector<std::vector<schemas::Cell>> SentinelRows::rows(const Table& table) const {
  const std::vector<size_t> columns = table.matched();
  std::vector<std::vector<schemas::Cell>> all;
  for (const Sentinel& sentinel : active_) {
    if (sentinel.cells.size() != columns.size()) continue;
    std::vector<schemas::Cell>& row = all.emplace_back(table.columns.size());
    for (size_t i = 0; i < columns.size(); ++i)
      row[columns[i]] = sentinel.cells[i] ? schemas::Cell::of(*sentinel.cells[i]) : schemas::Cell::null();
  }
  return all;
}

void SentinelRows::confirm() {
  for (; active_.size() < kMaxSentinels && !candidates_.empty(); candidates_.pop_back()) {
    active_.push_back(std::move(candidates_.back()));
    changed_ = true;
  }
}

std::optional<std::string> SentinelRows::take_update() {
  fresh_ = false;
  if (!std::exchange(changed_, false)) return std::nullopt;
  Json all = Json::array();
  for (const Sentinel& sentinel : active_) {
    Json cells = Json::array();
    for (const std::optional<std::string>& cell : sentinel.cells) cells.push(cell ? Json(*cell) : Json());
    all.push(Json::object({{"key", sentinel.key}, {"cells", cells}}));
  }
  return all.dump();
}

SentinelRows SentinelRows::decode(std::string_view text) {
  SentinelRows sentinels;
  const Json all = Json::parse(text).value_or(Json());
  for (const Json& json : all.items()) {
    Sentinel& sentinel = sentinels.active_.emplace_back(json["key"].text());
    for (const Json& cell : json["cells"].items())
      sentinel.cells.push_back(cell.is_null() ? std::nullopt : std::optional(cell.text()));
  }
  return sentinels;
}

}  // namespace sinks::database
