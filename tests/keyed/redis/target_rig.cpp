#include "tests/keyed/redis/target_rig.h"

#include <deque>

#include "base/text/encoding.h"
#include "sinks/redis/config.h"

namespace keyed_tests {

using schemas::Cell;
using support::must;

std::vector<RedisTargetRig::Change> RedisTargetRig::many(int count) {
  std::vector<Change> changes;
  for (int id = 1; id <= count; ++id) changes.push_back({static_cast<uint64_t>(id), id, "row"});
  return changes;
}

void RedisTargetRig::configure(const std::string& keys) {
  target.reset();
  const std::string text = fmt::format("redis: {{url: '{}'{}}}", url, keys);
  config = must(
      sinks::redis::read_config(must(base::Setting::parse(text, "f.yaml", base::process_environment))["redis"], {}));
}

void RedisTargetRig::claim() {
  target = must(connect());
  must(target->claim());
}

RedisTargetRig::Copy RedisTargetRig::plan() const {
  const schemas::TableSchema table{.name = {"public", "t"},
                                   .version = 1,
                                   .columns = {{"id", "integer", schemas::ValueKind::kInteger}, {"name", "text"}},
                                   .key = {0}};
  return {base::random_hex(6), table, must(config->lay_out("shop", table, table.name))};
}

RedisTargetRig::Copy RedisTargetRig::create() {
  Copy made = plan();
  must(target->check_place(made));
  must(target->create(made));
  return made;
}

void RedisTargetRig::open(const std::string& keys) {
  configure(keys);
  claim();
  copy = create();
  must(target->publish(copy));
}

void RedisTargetRig::swap_in(const Copy& next) {
  must(target->publish(next));
  for (const sinks::keyed::FoundCopy& found : must(target->list_copies())) {
    if (found.id != next.id) must(target->drop(found));
  }
}

base::Result<std::map<uint64_t, std::string>> RedisTargetRig::try_write(Target& to, const Copy& into,
                                                                        const std::vector<Change>& changes) {
  return try_write_all(to, {&into}, changes);
}

base::Result<std::map<uint64_t, std::string>> RedisTargetRig::try_write_all(Target& to,
                                                                            const std::vector<const Copy*>& copies,
                                                                            const std::vector<Change>& changes) {
  std::deque<std::string> ids;
  std::deque<std::array<Cell, 2>> rows;
  sinks::keyed::CopyWrites writes;
  for (const Change& change : changes) {
    rows.push_back(
        {Cell::of(ids.emplace_back(std::to_string(change.id))), change.name ? Cell::of(*change.name) : Cell::null()});
    writes.writes.push_back({.version = change.version,
                             .removes = change.removes,
                             .position = {.ordinal = change.version},
                             .row = rows.back()});
  }
  std::vector<sinks::keyed::CopyWrites> batch(copies.size(), writes);
  for (size_t at = 0; at < copies.size(); ++at) batch[at].copy = copies[at];
  WT_ASSIGN(const std::vector<sinks::keyed::Rejection> rejections, to.write(batch));
  std::map<uint64_t, std::string> errors;
  for (const sinks::keyed::Rejection& each : rejections)
    errors[each.write->version] = each.column + ": " + each.error.text();
  return errors;
}

std::vector<uint64_t> RedisTargetRig::write(const std::vector<Change>& changes) {
  std::vector<uint64_t> versions;
  for (const auto& [version, error] : must(try_write(*target, copy, changes))) versions.push_back(version);
  return versions;
}

RedisTargetRig::Keys RedisTargetRig::names(const std::string& pattern) {
  Keys keys = redis.values(pattern);
  for (auto& [key, value] : keys) {
    if (const auto row = base::Json::parse(value)) value = (*row)["name"].text();
  }
  return keys;
}

}  // namespace keyed_tests
