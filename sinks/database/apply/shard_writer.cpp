#include "sinks/database/apply/shard_writer.h"

#include <algorithm>

#include "base/crypto/crc32c.h"
#include "base/logging/log.h"
#include "stream/control_records.h"

namespace sinks::database {
namespace {

using base::Result;
using Need = TableState::Need;
using Range = MergedReader::Range;

/// A step without changes is stored only this often, unless someone waits for it. Otherwise a target on the source's
/// own server would keep the source writing marks, and the marks would keep the sink writing.
constexpr std::chrono::minutes kIdleStoreInterval{10};
constexpr base::Millis kWishInterval{50};
/// A source that is asked for a re-copy starts it long before this.
constexpr base::Seconds kRequestPatience{60};

}  // namespace

base::Failure ShardWriter::moved() {
  return base::transient("the sink's position in the target was changed, by a restore, a repair or another worker");
}

ShardWriter::ShardWriter(stream::Client client, const Writer& writer, int32_t shard, CommitReader& reader,
                         Target& target, Stuck& stuck, std::stop_token stop)
    : client_(std::move(client)),
      writer_(writer),
      shard_(shard),
      reader_(reader),
      target_(target),
      stuck_(stuck),
      stop_(std::move(stop)),
      state_tables_(target, writer),
      managed_tables_(target, state_tables_, writer),
      migration_planner_(reader, target, state_tables_, managed_tables_, writer),
      applier_(reader, target, managed_tables_, writer) {}

Result<> ShardWriter::open() {
  WT_TRY(target_.check_origin(writer_));
  WT_TRY(state_tables_.open(shard_, [this](const ShardPosition& position) {
    return reader_.has_mark(position.mark_offset, position.floor, position.generation, position.lsn);
  }));
  WT_TRY(load());
  if (writer_.options.history) {
    WT_ASSIGN(history_, migration_planner_.provide_history());
  }
  // Taking a step alone needs the fences that the slowest shard has yet to pass.
  sought_ = std::ranges::min(positions_, {}, &ShardPosition::mark_offset).mark_offset;
  WT_TRY(reader_.seek(sought_));
  for (auto& [topic, kept] : managed_tables_.all()) WT_TRY(watch(topic, kept));
  return {};
}

Result<> ShardWriter::load() {
  WT_ASSIGN(std::vector<ShardPosition> positions, state_tables_.positions());
  if (std::ssize(positions) != writer_.options.shards) return moved();
  if (std::ranges::min(positions, {}, &ShardPosition::mark_offset).mark_offset < sought_) return moved();
  positions_ = std::move(positions);
  return managed_tables_.load();
}

bool ShardWriter::takes(const std::string& topic, int32_t partition) const {
  if (solitary()) return true;
  const auto kept = managed_tables_.all().find(topic);
  const bool undivided = kept != managed_tables_.all().end() && kept->second.state.undivided;
  return (uint64_t{base::crc32c(topic)} + (undivided ? 0 : partition)) % writer_.options.shards ==
         static_cast<uint64_t>(shard_);
}

std::vector<Range> ShardWriter::ranges(const TopicOffsets& from, bool all) const {
  std::vector<Range> found;
  for (const auto& [topic, logged] : reader_.tables()) {
    const auto done = from.find(topic);
    for (int32_t partition = 0; partition < std::ssize(logged.ends); ++partition) {
      const int64_t start = done != from.end() && partition < std::ssize(done->second) ? done->second[partition] : 0;
      if (start < logged.ends[partition] && (all || takes(topic, partition)))
        found.push_back({{topic, partition}, start, logged.ends[partition]});
    }
  }
  return found;
}

bool ShardWriter::needs_request(const ManagedTable& kept, const CommitReader::LoggedTable& logged) const {
  const TableState& state = kept.state;
  if (state.need == Need::kNothing || logged.dormant) return false;
  if (!state.requested) return state.urgent || !logged.copying;
  const auto since = awaited_since_.find(state.shape.topic);
  return since != awaited_since_.end() && base::now() - since->second > kRequestPatience;
}

bool ShardWriter::has_chores() const {
  return std::ranges::any_of(reader_.tables(), [&](const auto& entry) {
    const auto kept = managed_tables_.all().find(entry.first);
    if (kept == managed_tables_.all().end() || !kept->second.table) return false;
    const TableState& state = kept->second.state;
    const CommitReader::LoggedTable& logged = entry.second;
    return state.copying != logged.copying || state.masks != logged.masks || kept->second.needs_sentinels ||
           needs_request(kept->second, logged) ||
           (state.sweeping && !logged.copying && !logged.dormant && state.need != Need::kAll);
  });
}

bool ShardWriter::any_copying() const {
  return std::ranges::any_of(reader_.tables(), [&](const auto& entry) {
    const auto kept = managed_tables_.all().find(entry.first);
    return !entry.second.dormant &&
           (entry.second.copying || kept == managed_tables_.all().end() || !kept->second.state.settled());
  });
}

Result<int64_t> ShardWriter::step() {
  applied_ = 0;
  type_attempts_.clear();
  if (reader_.origin() && reader_.origin() != recorded_server_) {
    WT_TRY(state_tables_.record_server(shard_, *reader_.origin()));
    recorded_server_ = reader_.origin();
  }
  int failures = 0;
  for (bool alone = solitary(); !stop_.stop_requested();) {
    const int64_t revision = own().revision;
    const Result<Next> next = attempt(alone);
    if (next && *next == Next::kDone) break;
    if (next && *next == Next::kAgain) continue;
    if (!next && next.error().kind == base::ErrorKind::kTransient) return base::Failure(next.error());
    if (next && solitary()) return moved();
    const Result<> undone = target_.rollback();
    if (!undone) return base::Failure(next ? undone.error() : next.error());
    WT_TRY(load());
    if (!next) WT_TRY(recover(next.error(), failures++));
    // Another shard may have seen to it by now.
    alone = solitary() || (next && *next == Next::kAlone && own().revision == revision);
  }
  if (applied_ > 0 && failures == 0) stuck_.clear();
  if (std::exchange(extras_due_, false)) WT_TRY(build_extras());
  return applied_;
}

Result<bool> ShardWriter::is_worth_storing() {
  const ShardPosition& position = own();
  if (position.floor > position.mark_offset) return true;
  if (std::ranges::any_of(managed_tables_.all(), [](const auto& entry) { return entry.second.sentinels.changed(); }))
    return true;
  if (reader_.mark_offset() == position.mark_offset) return false;
  const base::Instant now = base::now();
  if (now - committed_at_ >= kIdleStoreInterval || reader_.lsn() < position.lsn) return true;
  if (now - wish_read_at_ < kWishInterval) return false;
  wish_read_at_ = now;
  WT_ASSIGN(const schemas::Lsn wished, state_tables_.wished());
  return position.lsn <= wished && wished < reader_.lsn();
}

Result<ShardWriter::Next> ShardWriter::attempt(bool alone) {
  const bool locks = alone && !solitary();
  if (locks) {
    WT_TRY(state_tables_.begin_alone());
    WT_TRY(load());
  }
  for (const ShardPosition& position : positions_) {
    if (alone || position.shard == shard_) WT_TRY(reader_.reach(std::max(position.mark_offset, position.floor)));
  }
  if (reader_.mark_offset() < 0) return locks ? Next::kReload : Next::kDone;
  TopicOffsets offsets = locks ? furthest(positions_) : TopicOffsets();
  const std::vector<Range> pending = ranges(locks ? offsets : own().offsets, alone);
  WT_ASSIGN(const std::vector<std::string> topics, migration_planner_.due(pending));
  const bool chores = has_chores();
  if (!alone) {
    const bool ordered = std::ranges::any_of(pending, [&](const Range& range) {
      const ManagedTable* kept = managed_tables_.find(range.partition.topic);
      return kept != nullptr && kept->found.has_foreign_keys;
    });
    // After a change of shape, a key's later changes may be in another partition than its earlier ones.
    if (!topics.empty() || chores || ordered || own().floor > own().mark_offset) return Next::kAlone;
  }
  if (!locks && topics.empty() && pending.empty() && !chores) {
    WT_ASSIGN(const bool worth, is_worth_storing());
    if (!worth) return Next::kDone;
  }
  if (!locks) offsets = own().offsets;
  return topics.empty() ? apply(pending, std::move(offsets), alone) : reshape(topics, std::move(offsets));
}

Result<> ShardWriter::store_all(const std::function<void(ShardPosition&)>& change) {
  for (ShardPosition& position : positions_) {
    change(position);
    WT_ASSIGN(const bool stored, state_tables_.store(position));
    if (!stored) return moved();
  }
  return {};
}

Result<ShardWriter::Next> ShardWriter::reshape(std::span<const std::string> topics, TopicOffsets offsets) {
  if (solitary()) WT_TRY(state_tables_.begin_alone());
  WT_TRY(store_all([&](ShardPosition& position) { position.floor = reader_.mark_offset(); }));
  WT_TRY(migration_planner_.reshape(topics, offsets));
  WT_TRY(store_all([&](ShardPosition& position) { position.offsets = offsets; }));
  WT_TRY(managed_tables_.record_sentinels());
  WT_TRY(target_.commit());
  extras_due_ = true;
  // A type that was replaced may be that of other tables' columns.
  for (auto& [topic, kept] : managed_tables_.all()) {
    if (!kept.state.shape.types.empty()) WT_TRY(managed_tables_.inspect(kept));
  }
  return Next::kAgain;
}

Result<ShardWriter::Next> ShardWriter::apply(std::span<const Range> ranges, TopicOffsets offsets, bool alone) {
  int64_t records = 0;
  for (const Range& range : ranges) {
    std::vector<int64_t>& ends = offsets[range.partition.topic];
    ends.resize(reader_.tables().at(range.partition.topic).ends.size());
    ends[range.partition.partition] = range.end;
    records += range.end - range.start;
  }
  const auto advance = [&](ShardPosition& position) {
    position.mark_offset = reader_.mark_offset();
    position.lsn = reader_.lsn();
    position.generation = reader_.generation();
    position.offsets = solitary() ? std::move(offsets) : offsets;
  };
  if (alone && !solitary()) {
    WT_TRY(store_all(advance));
  } else {
    advance(own());
    WT_ASSIGN(const bool begun, state_tables_.begin(own()));
    if (!begun) return Next::kReload;
  }
  const bool copying = any_copying();
  Applier::Step step{.alone = alone, .history = history_ ? &*history_ : nullptr};
  for (const Range& range : ranges) {
    const Table& table = *managed_tables_.find(range.partition.topic)->table;
    WT_TRY(target_.touch(table, copying ? Target::Use::kWriteWhileCopying : Target::Use::kWrite));
    step.in_order = step.in_order || (table.has_foreign_keys && !copying);
  }
  WT_TRY(reader_.read(ranges));
  WT_ASSIGN(const bool applied, applier_.apply(step));
  if (!applied) {
    return Next::kAlone;
  }
  WT_TRY(managed_tables_.record_sentinels());
  if (alone) WT_TRY(do_chores());
  WT_TRY(target_.commit());
  committed_at_ = base::now();
  applied_ += records;
  return Next::kDone;
}

Result<> ShardWriter::do_chores() {
  std::map<std::string, std::vector<schemas::TableName>> requests;
  for (const auto& [topic, logged] : reader_.tables()) {
    ManagedTable* kept = managed_tables_.find(topic);
    if (kept == nullptr || !kept->table) continue;
    TableState& state = kept->state;
    if (state.sweeping && !logged.copying && !logged.dormant && state.need != Need::kAll) {
      WT_TRY(applier_.sweep(*kept));
      extras_due_ = true;
    }
    if (std::exchange(kept->needs_sentinels, false) && kept->sentinels.empty() && state.settled()) {
      WT_ASSIGN(kept->sentinels, managed_tables_.borrow_sentinels(*kept));
      WT_TRY(managed_tables_.record_sentinels());
    }
    const bool asks = needs_request(*kept, logged);
    if (!asks && state.copying == logged.copying && state.masks == logged.masks) continue;
    state.copying = logged.copying;
    state.masks = logged.masks;
    state.requested = state.requested || asks;
    extras_due_ = true;
    WT_TRY(managed_tables_.record(*kept));
    if (!asks) continue;
    awaited_since_.erase(topic);
    requests[state.reason].push_back(state.shape.name);
    base::log_warn("sink {}: asking source {} to copy table {} again, because {}", writer_.spec.name, writer_.source,
                   state.shape.name.text(), state.reason);
  }
  // Last, so that a step which keeps failing does not keep the source copying.
  for (const auto& [reason, names] : requests) {
    WT_TRY(stream::request_resync(client_, writer_.source, names,
                                  fmt::format("sink {} needs it: {}", writer_.spec.name, reason)));
  }
  return {};
}

stream::Offsets ShardWriter::offsets() const {
  stream::Offsets all;
  for (const auto& [topic, offsets] : positions_[shard_].offsets) {
    for (int32_t partition = 0; partition < std::ssize(offsets); ++partition) {
      if (takes(topic, partition)) all[{topic, partition}] = offsets[partition];
    }
  }
  return all;
}

std::vector<base::TableStatus> ShardWriter::tables() const {
  std::vector<base::TableStatus> all;
  for (const auto& [topic, logged] : reader_.tables()) {
    if (logged.dormant) continue;
    const auto kept = managed_tables_.all().find(topic);
    const bool settled = kept != managed_tables_.all().end() && kept->second.state.settled();
    all.push_back({logged.schema->name.text(), settled ? base::WorkerState::kStreaming : base::WorkerState::kCopying});
  }
  return all;
}

}  // namespace sinks::database
