#include "sinks/redis/state.h"

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "sinks/redis/key_template.h"
#include "sinks/redis/scripts.h"

namespace sinks::redis {
namespace {

using base::Json;
using base::Result;

/// Of the state and the names hashes.
constexpr const char* kFormat = "1";
constexpr size_t kTokenBytes = 12;
constexpr size_t kAskedNames = 500;

std::string prefix_of(const std::string& owner) {
  std::string prefix(kOwnPrefix);
  append_escaped(prefix, owner);
  return prefix + ":";
}

}  // namespace

bool is_own(const Reply& entry) {
  const size_t flag = entry.text.find_first_not_of("0123456789");
  return flag != std::string::npos && entry.text[flag] == '=';
}

bool may_overlap(std::string_view place, std::string_view other) {
  const size_t fixed = std::min({place.find('*'), place.size(), other.find('*'), other.size()});
  return place.substr(0, fixed) == other.substr(0, fixed);
}

State::State(Connection& connection, const std::string& owner)
    : connection_(connection), prefix_(prefix_of(owner)), key_(prefix_ + "state") {}

Result<keyed::StateRecords> State::decode(const Reply& fields, std::map<std::string, StoredCopy>& found) const {
  keyed::StateRecords records;
  std::map<std::string, std::optional<uint64_t>> versions;
  found.clear();
  for (size_t at = 0; at < fields.items.size(); at += 2) {
    const std::string& field = fields[at].text;
    const std::string& value = fields[at + 1].text;
    const std::string name = field.substr(field.find(':') + 1);
    if (field == "format" && value != kFormat) {
      return base::fail("{} has the sink's state in format {}, which a newer Waltide wrote", connection_.title(), value)
          .fix("run that version or a later one");
    }
    if (field.starts_with("record:")) records[name] = value;
    if (field.starts_with("version:")) versions[name] = base::parse_number<uint64_t>(value);
    if (!field.starts_with("copy:")) continue;
    const Json copy = Json::parse(value).value_or(Json());
    found[name] = {copy["place"].text(),      copy["serial"].integer(), copy["published"].boolean(),
                   copy["stream"].text(),     copy["table"].text(),     copy["table_oid"].integer(),
                   copy["replaced"].boolean()};
  }
  for (auto& [id, copy] : found) copy.version = versions[id];
  return records;
}

Result<keyed::StateRecords> State::claim() {
  std::string token = base::random_hex(kTokenBytes);
  WT_ASSIGN(const Reply fields, connection_.call({"EVAL", std::string(scripts::claim()), "1", key_, token, kFormat}));
  token_ = std::move(token);
  revision_ = sent_ = 0;
  return decode(fields, copies);
}

Result<> State::check_claim() {
  WT_ASSIGN(const Reply stored, connection_.call({"HMGET", key_, "claim", "revision"}));
  if (stored[0].text != token_ || stored[1].text != std::to_string(revision_)) return keyed::lost_claim();
  return {};
}

Result<keyed::StateRecords> State::load() {
  WT_ASSIGN(const Reply fields, connection_.call({"HGETALL", key_}));
  std::map<std::string, StoredCopy> unused;
  return decode(fields, is_claimed() ? unused : copies);
}

Result<> State::send(std::string_view script, const Arguments& keys, const Arguments& arguments) {
  command_.clear();
  command_.add("EVAL");
  command_.add(script);
  command_.add(std::to_string(keys.count() + 1));
  command_.add(key_);
  command_.add(keys);
  command_.add(token_);
  command_.add(std::to_string(revision_ + sent_++));
  command_.add(arguments);
  return connection_.send(command_);
}

Result<std::vector<Reply>> State::receive() {
  const int64_t sent = std::exchange(sent_, 0);
  WT_ASSIGN(std::vector<Reply> replies, connection_.receive());
  revision_ += sent;
  return replies;
}

Result<> State::commit(std::span<const Command> commands, std::span<const std::string> needed) {
  Arguments keys;
  for (const std::string& key : needed) keys.add(key);
  Arguments arguments;
  for (const Command& command : commands) {
    arguments.add(std::to_string(command.size()));
    for (const std::string& word : command) arguments.add(word);
  }
  WT_TRY(send(scripts::commit(), keys, arguments));
  WT_TRY(receive());
  return {};
}

Result<std::vector<bool>> State::owns(const std::string& place, std::span<const std::string> names) {
  std::vector<Command> questions;
  for (size_t at = 0; at < names.size(); ++at) {
    if (at % kAskedNames == 0) questions.push_back({"HMGET", names_key(place)});
    questions.back().push_back(names[at]);
  }
  WT_ASSIGN(const std::vector<Reply> entries, connection_.call_all(questions));
  std::vector<bool> owned(names.size());
  for (size_t at = 0; at < names.size(); ++at) owned[at] = is_own(entries[at / kAskedNames][at % kAskedNames]);
  return owned;
}

std::set<std::string> State::places_overlapping(const std::string& place) const {
  std::set<std::string> places;
  for (const auto& [id, copy] : copies) {
    if (copy.place != place && may_overlap(place, copy.place)) places.insert(copy.place);
  }
  return places;
}

Command State::store_record(const std::string& name, const std::string& text) const {
  return text.empty() ? Command{"HDEL", key_, "record:" + name} : Command{"HSET", key_, "record:" + name, text};
}

Command State::store_copy(const std::string& id, const StoredCopy& copy) const {
  const Json json = Json::object({{"place", copy.place},
                                  {"serial", copy.serial},
                                  {"published", copy.is_published},
                                  {"stream", copy.stream},
                                  {"table", copy.table},
                                  {"table_oid", copy.table_oid},
                                  {"replaced", copy.has_replaced}});
  return {"HSET", key_, "copy:" + id, json.dump()};
}

Command State::erase_copy(const std::string& id) const { return {"HDEL", key_, "copy:" + id, version_field(id)}; }

}  // namespace sinks::redis
