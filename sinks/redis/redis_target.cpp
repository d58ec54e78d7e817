#include "sinks/redis/redis_target.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "base/text/encoding.h"
#include "base/text/text.h"
#include "sinks/redis/rights.h"
#include "sinks/redis/scripts.h"
#include "sinks/redis/writer.h"

namespace sinks::redis {
namespace {

using base::Result;
using keyed::Copy;
using keyed::FoundCopy;

constexpr size_t kReadNames = 256;
/// HSCAN repeats some of what it has just given if the hash shrinks meanwhile.
constexpr size_t kRememberedPages = 32;
constexpr size_t kIdBytes = 6;

Command followed_by(Command command, std::span<const std::string> names) {
  command.insert(command.end(), names.begin(), names.end());
  return command;
}

class RedisTarget final : public keyed::Target {
 public:
  RedisTarget(Connection connection, const keyed::TargetConfig::Access& access)
      : connection_(std::move(connection)),
        replaces_existing_(access.replaces_existing),
        state_(connection_, access.owner),
        writer_(state_, replaces_existing_) {}

  Result<keyed::StateRecords> claim() override { return state_.claim(); }
  Result<> check_claim() override { return state_.check_claim(); }
  Result<keyed::StateRecords> load() override { return state_.load(); }

  Result<> store(std::span<const std::pair<std::string, std::string>> records) override {
    std::vector<Command> commands;
    commands.reserve(records.size());
    for (const auto& [name, text] : records) commands.push_back(state_.store_record(name, text));
    return state_.commit(commands);
  }

  Result<> add_request(const std::string& request) override { return run({"SADD", state_.requests_key(), request}); }
  Result<> remove_request(const std::string& request) override { return run({"SREM", state_.requests_key(), request}); }

  Result<std::vector<std::string>> requests() override {
    WT_ASSIGN(const Reply members, connection_.call({"SMEMBERS", state_.requests_key()}));
    return texts_of(members);
  }

  Result<std::vector<base::Error>> check_rights(std::span<const Copy> copies) override {
    return check_server(connection_, state_, copies, replaces_existing_);
  }

  /// A row's key is checked when it is written, so others can have keys among ours.
  Result<> check_place(const Copy& copy) override {
    const std::string stream = stream_of(copy);
    if (stream.empty() || replaces_existing_) return {};
    WT_ASSIGN(const Holder holder, holder_of(copy.layout.place, stream));
    return holder == Holder::kOther ? foreign_stream(connection_.title(), stream) : Result<>();
  }

  Result<> create(const Copy& copy) override {
    const std::string& place = copy.layout.place;
    const std::string names = state_.names_key(place);
    WT_ASSIGN(const Reply last, connection_.call({"HGET", names, ""}));
    if (state_.copies.contains(copy.id) && !last.is_nil) return {};
    int64_t highest = base::parse_number<int64_t>(last.text).value_or(0);
    for (const auto& [id, stored] : state_.copies) highest = std::max(highest, stored.serial);
    const StoredCopy made{.place = place,
                          .serial = highest + 1,
                          .stream = stream_of(copy),
                          .table = copy.shape.name.text(),
                          .table_oid = copy.shape.oid,
                          .has_replaced = replaces_existing_ && Settings::of(copy.layout).mode == Mode::kSet};
    std::map<std::string, StoredCopy> added = {{copy.id, made}};
    const std::vector<std::string> others = copies_at(place);
    // The state was lost, and the names were not. They get a copy, so that they go when that is dropped.
    if (!last.is_nil && others.empty()) added[base::random_hex(kIdBytes)] = {place};

    std::vector<Command> commands = {{"HSET", names, "", std::to_string(made.serial)}};
    // Without their names, the earlier copies are lost.
    const std::vector<std::string> lost = last.is_nil ? others : std::vector<std::string>();
    for (const std::string& id : lost) commands.push_back(state_.erase_copy(id));
    for (const auto& [id, stored] : added) commands.push_back(state_.store_copy(id, stored));
    if (!made.stream.empty()) {
      // A stream that the sink has passes to this copy. Any other becomes the sink's only with its first entry.
      WT_ASSIGN(const Holder holder, holder_of(place, made.stream));
      commands.push_back(holder == Holder::kSink ? Command{"HSET", names, made.stream, fmt::format("{}=", made.serial)}
                                                 : Command{"HDEL", names, made.stream});
    }
    const auto has_replaced = [&](const std::string& id) { return state_.copies.at(id).has_replaced; };
    if (made.has_replaced && (last.is_nil || std::ranges::none_of(others, has_replaced)))
      WT_TRY(remove_earlier_rows(copy));
    WT_TRY(state_.commit(commands, std::span(&names, last.is_nil ? 0 : 1)));
    for (const std::string& id : lost) forget(id);
    state_.copies.merge(added);
    return {};
  }

  Result<> alter(const Copy& /*from*/, const Copy& /*to*/) override { return {}; }

  Result<> publish(const Copy& copy) override {
    WT_TRY(check_place(copy));
    const keyed::CopyWrites nothing{&copy};
    WT_TRY(writer_.write({&nothing, 1}));
    std::vector<Command> commands;
    const std::vector<std::string> ids = copies_at(copy.layout.place);
    for (const std::string& id : ids) {
      StoredCopy changed = state_.copies.at(id);
      changed.is_published = id == copy.id;
      commands.push_back(state_.store_copy(id, changed));
    }
    WT_TRY(state_.commit(commands));
    for (const std::string& id : ids) state_.copies.at(id).is_published = id == copy.id;
    return {};
  }

  Result<std::vector<FoundCopy>> list_copies() override {
    if (!state_.is_claimed()) WT_TRY(state_.load());
    std::vector<Command> questions;
    for (const auto& [id, copy] : state_.copies) {
      Command& exists = questions.emplace_back(Command{"EXISTS", state_.names_key(copy.place)});
      if (!copy.stream.empty() && copy.version) exists.push_back(copy.stream);
    }
    WT_ASSIGN(const std::vector<Reply> counts, connection_.call_all(questions));
    std::vector<FoundCopy> found;
    size_t at = 0;
    for (const auto& [id, copy] : state_.copies) {
      if (counts[at].integer + 1 == std::ssize(questions[at])) found.push_back({id, copy.place, copy.is_published});
      ++at;
    }
    return found;
  }

  Result<> drop(const FoundCopy& copy) override {
    const auto dropped = state_.copies.find(copy.id);
    if (dropped == state_.copies.end()) return {};
    const std::string names = state_.names_key(dropped->second.place);
    const std::vector<std::string> ids = copies_at(dropped->second.place);
    int64_t lowest = std::numeric_limits<int64_t>::max();
    for (const std::string& id : ids) {
      if (id != copy.id) lowest = std::min(lowest, state_.copies.at(id).serial);
    }
    // What a later copy has written is newer than what the earlier one had, and so stays as long as that does.
    if (dropped->second.serial < lowest) WT_TRY(sweep(dropped->second.place, lowest));
    std::vector<Command> commands = {state_.erase_copy(copy.id)};
    if (ids.size() == 1) commands.push_back({"UNLINK", names});
    WT_TRY(state_.commit(commands));
    forget(copy.id);
    return {};
  }

  Result<std::vector<keyed::Rejection>> write(std::span<const keyed::CopyWrites> batch) override {
    return writer_.write(batch);
  }

  Result<keyed::Entry> expected_entry(const Copy& copy, schemas::Row row) override {
    RowEncoder& encoder = writer_.encoder_of(copy);
    if (const schemas::Column* column = encoder.null_in_name(row))
      return base::within(null_name_error().error(), "column {}", column->name);
    const std::string_view value = encoder.value(row);
    if (value.size() > RowEncoder::kMaxValueBytes) return long_value_error(value.size());
    return encoder.entry(std::string(encoder.name(row)), value);
  }

  Result<> scan(const Copy& copy, const EntryVisitor& visit) override {
    std::deque<std::vector<std::string>> pages;
    std::unordered_set<std::string> recent;
    std::string cursor = "0";
    do {
      WT_ASSIGN(const Reply page, connection_.call({"HSCAN", state_.names_key(copy.layout.place), cursor, "COUNT",
                                                    std::to_string(kReadNames)}));
      std::vector<std::string>& names = pages.emplace_back();
      for (size_t at = 0; at < page[1].items.size(); at += 2) {
        if (is_own(page[1][at + 1]) && recent.insert(page[1][at].text).second) names.push_back(page[1][at].text);
      }
      WT_TRY(read(copy, names, visit));
      if (pages.size() > kRememberedPages) {
        for (const std::string& name : pages.front()) recent.erase(name);
        pages.pop_front();
      }
      cursor = page[0].text;
    } while (cursor != "0");
    return {};
  }

  Result<> read(const Copy& copy, std::span<const std::string> names, const EntryVisitor& visit) override {
    for (size_t start = 0; start < names.size(); start += kReadNames) {
      const std::span<const std::string> some = names.subspan(start, std::min(kReadNames, names.size() - start));
      WT_ASSIGN(const std::vector<Reply> found,
                connection_.call_all(std::vector{followed_by({"HMGET", state_.names_key(copy.layout.place)}, some),
                                                 followed_by({"MGET"}, some)}));
      for (size_t at = 0; at < some.size(); ++at) {
        if (is_own(found[0][at]) && !found[1][at].is_nil)
          WT_TRY(visit(writer_.encoder_of(copy).entry(some[at], found[1][at].text)));
      }
    }
    return {};
  }

 private:
  enum class Holder { kNone, kSink, kOther };

  static std::vector<std::string> texts_of(const Reply& list) {
    std::vector<std::string> texts(list.items.size());
    std::ranges::transform(list.items, texts.begin(), &Reply::text);
    return texts;
  }

  /// Empty if the copy is none.
  static std::string stream_of(const Copy& copy) {
    const Settings settings = Settings::of(copy.layout);
    return settings.mode == Mode::kStream ? settings.pattern.fixed.front() : "";
  }

  Result<Holder> holder_of(const std::string& place, const std::string& stream) {
    WT_ASSIGN(const std::vector<Reply> found,
              connection_.call_all(std::vector<Command>{{"TYPE", stream}, {"HGET", state_.names_key(place), stream}}));
    if (found[0].text == "none") return Holder::kNone;
    return found[0].text == "stream" && is_own(found[1]) ? Holder::kSink : Holder::kOther;
  }

  Result<> run(const Command& command) {
    WT_TRY(connection_.call(command));
    return {};
  }

  [[nodiscard]] std::vector<std::string> copies_at(const std::string& place) const {
    std::vector<std::string> ids;
    for (const auto& [id, copy] : state_.copies) {
      if (copy.place == place) ids.push_back(id);
    }
    return ids;
  }

  void forget(const std::string& id) {
    writer_.forget(id);
    state_.copies.erase(id);
  }

  Result<> sweep(const std::string& place, int64_t lowest_kept) {
    Arguments keys;
    keys.add(state_.names_key(place));
    for (const std::string& other : state_.places_overlapping(place)) keys.add(state_.names_key(other));
    std::string cursor = "0";
    do {
      Arguments arguments;
      arguments.add(cursor);
      arguments.add(std::to_string(lowest_kept));
      WT_TRY(state_.send(scripts::sweep(), keys, arguments));
      WT_ASSIGN(const std::vector<Reply> next, state_.receive());
      cursor = next.back().text;
    } while (cursor != "0");
    return {};
  }

  Result<std::vector<std::string>> without_own(const std::string& place, std::span<const std::string> names) {
    WT_ASSIGN(const std::vector<bool> owned, state_.owns(place, names));
    std::vector<std::string> rest;
    for (size_t at = 0; at < names.size(); ++at) {
      if (!owned[at]) rest.push_back(names[at]);
    }
    return rest;
  }

  /// Removes the keys that hold rows of the table from an earlier writer. Nothing else would remove those whose rows
  /// the source no longer has.
  Result<> remove_earlier_rows(const Copy& copy) {
    const RowEncoder encoder(copy);
    std::set<std::string> places = state_.places_overlapping(copy.layout.place);
    places.insert(copy.layout.place);
    std::string cursor = "0";
    do {
      WT_ASSIGN(const Reply page,
                connection_.call({"SCAN", cursor, "MATCH", copy.layout.place, "COUNT", std::to_string(kReadNames)}));
      cursor = page[0].text;
      std::vector<std::string> names = texts_of(page[1]);
      for (const std::string& place : places) {
        WT_ASSIGN(names, without_own(place, names));
      }
      if (names.empty()) continue;
      WT_ASSIGN(const Reply values, connection_.call(followed_by({"MGET"}, names)));
      std::vector<Command> removals;
      for (size_t at = 0; at < names.size(); ++at) {
        if (encoder.is_row_named(names[at], values[at].text)) removals.push_back({"UNLINK", names[at]});
      }
      WT_TRY(state_.commit(removals));
    } while (cursor != "0");
    return {};
  }

  Connection connection_;
  const bool replaces_existing_;
  State state_;
  Writer writer_;
};

}  // namespace

Result<std::unique_ptr<keyed::Target>> open_target(const Url& url, const keyed::TargetConfig::Access& access) {
  WT_ASSIGN(Connection connection, Connection::open(url, access.tls, access.stop));
  return std::make_unique<RedisTarget>(std::move(connection), access);
}

}  // namespace sinks::redis
