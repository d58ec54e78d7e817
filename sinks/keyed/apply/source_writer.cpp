#include "sinks/keyed/apply/source_writer.h"

#include <algorithm>

#include "base/logging/log.h"
#include "base/tasks/pacing.h"
#include "sinks/latency_histogram.h"
#include "stream/backfills.h"
#include "stream/topics.h"

namespace sinks::keyed {
namespace {

using base::Result;
using schemas::Op;
using Range = stream::MergedReader::Range;

constexpr base::Millis kStoreInterval{200};
/// Storing waits for the batch that is being written, so it is done less often while records are waiting.
constexpr base::Millis kBusyStoreInterval{2000};
/// A batch of this size is worth a write of its own, once no more records have come for a moment.
constexpr size_t kLargeBatchBytes = 1 << 20;
constexpr base::Millis kQuietTime{100};
constexpr base::Millis kReconcileInterval{2000};
/// If the source has not started a requested re-copy after this long, the request is repeated.
constexpr base::Seconds kRequestTimeout{60};
/// A new sink replays a log that is no older than this. An older one has rows that were deleted long ago.
constexpr int64_t kNewLogMs = 300'000;

}  // namespace

SourceWriter::SourceWriter(const SinkSpec& spec, const std::string& source, const Options& options,
                           database::CommitReader& reader, Target& target, OtherSources& others)
    : spec_(spec),
      source_(source),
      options_(options),
      traits_(options.target->traits()),
      reader_(reader),
      target_(target),
      copies_(options, source, target, buffer_, reader.tables(), others),
      buffer_(target) {}

Result<> SourceWriter::check_origin(const stream::Origin& origin) {
  WT_ASSIGN(const StateRecords records, target_.load());
  WT_ASSIGN(const SinkState state, SinkState::decode(records));
  if (!state.position || options_.tables.existing == database::Existing::kReplace) return {};
  const stream::Origin& theirs = state.position->origin;
  if (theirs.log_id == origin.log_id || (theirs.system_id == origin.system_id && theirs.database == origin.database))
    return {};
  return base::fail("another sink called {} has filled the target from another database, {}", spec_.full_name(),
                    theirs.address)
      .fix("give this pipeline or sink another name, or set `existing: replace` to take the target over");
}

Result<bool> SourceWriter::is_log_new() const {
  const stream::Client& client = reader_.client();
  WT_ASSIGN(const stream::Commits committed, client.committed(spec_.group()));
  const stream::TopicPartition marks{stream::marks_topic(source_), 0};
  WT_ASSIGN(const int64_t earliest, client.offset_at(marks, stream::kEarliest));
  WT_ASSIGN(const int64_t first_recent, client.offset_at(marks, base::unix_ms() - kNewLogMs));
  return committed.empty() && earliest == 0 && first_recent == 0;
}

Result<> SourceWriter::open(const stream::MarkState& newest) {
  // A claim would stop the rightful worker.
  WT_TRY(check_origin(*newest.origin()));
  WT_ASSIGN(const StateRecords records, target_.claim());
  WT_ASSIGN(SinkState state, SinkState::decode(records));
  int64_t floor = -1;
  for (const auto& [topic, table] : state.tables) floor = std::max(floor, table.mark_offset);
  copies_.adopt(std::move(state.tables));
  const std::optional<SinkPosition>& stored = state.position;
  WT_ASSIGN(const bool goes_on, stored && stored->origin.log_id == newest.origin()->log_id
                                    ? reader_.has_mark(stored->mark_offset, floor, stored->generation, stored->lsn)
                                    : false);
  if (goes_on) {
    copies_.position = *stored;
  } else {
    WT_ASSIGN(const bool replays, is_log_new());
    copies_.forget_all();
    copies_.position = {*newest.origin()};
    if (!replays)
      copies_.position = {*newest.origin(), newest.commit_offset(), newest.origin()->generation, newest.total().lsn};
    floor = -1;
    // The old tables go first, since they would be taken for this log's once the position is stored.
    WT_TRY(copies_.store());
  }
  WT_TRY(reader_.seek(copies_.position.mark_offset));
  for (const auto& [topic, logged] : reader_.tables()) {
    const auto known = copies_.tables().find(topic);
    if (known != copies_.tables().end() && !known->second.state.is_left_out) continue;
    WT_TRY(skip_records(copies_.touch(topic), ends_of(topic), "the target does not have it"));
  }
  WT_TRY(reader_.reach(floor));
  for (auto& [topic, table] : copies_.tables()) {
    const bool is_left_out = !reader_.tables().contains(topic);
    if (table.state.is_left_out != is_left_out) copies_.touch(topic).state.is_left_out = is_left_out;
  }
  return copies_.reconcile();
}

stream::TopicOffsets SourceWriter::ends_of(const std::string& table, const stream::Mark* marks) const {
  stream::TopicOffsets ends;
  for (const std::string& topic : {table, reader_.backfill_topic(table), stream::side_topic("", table)}) {
    if (marks != nullptr && marks->tables.contains(topic)) ends[topic] = marks->tables.at(topic).ends;
    if (marks == nullptr && reader_.topics().contains(topic)) ends[topic] = reader_.topics().at(topic).ends;
  }
  return ends;
}

Result<> SourceWriter::skip_records(KeyedTable& table, const stream::TopicOffsets& ends, const std::string& reason) {
  TableState& state = table.state;
  for (const auto& [topic, partitions] : ends) {
    std::vector<int64_t>& offsets = state.offsets[topic];
    offsets.resize(std::max(offsets.size(), partitions.size()));
    for (size_t partition = 0; partition < partitions.size(); ++partition) {
      // An earlier worker may have counted them.
      state.records += std::max<int64_t>(partitions[partition] - offsets[partition], 0);
      offsets[partition] = std::max(offsets[partition], partitions[partition]);
    }
  }
  if (KeptCopy* kept = state.newest()) kept->is_used = true;
  state.is_requested = false;
  state.reason = reason;
  return copies_.rebuild(table, reason);
}

Result<> SourceWriter::follow_tables(const std::set<std::string>& changed) {
  for (const std::string& topic : changed) {
    const auto logged = reader_.tables().find(topic);
    if (logged == reader_.tables().end()) continue;
    const bool is_new = !copies_.tables().contains(topic);
    KeyedTable& table = copies_.touch(topic);
    table.state.mark_offset = reader_.mark_offset();
    table.state.is_left_out = false;
    // A failed table is tried again by maintain().
    if (table.state.error && table.plan && table.plan->copy.shape.version == logged->second.schema->version) continue;
    WT_TRY(copies_.follow(table, is_new && logged->second.continues.empty()));
  }
  return {};
}

std::vector<Range> SourceWriter::unread_ranges(const std::set<std::string>& topics) {
  std::vector<Range> ranges;
  for (const std::string& topic : topics) {
    const auto logged = reader_.topics().find(topic);
    if (logged == reader_.topics().end() || !reader_.tables().contains(logged->second.table)) continue;
    const std::vector<int64_t>& ends = logged->second.ends;
    std::vector<int64_t>& offsets = copies_.touch(logged->second.table).state.offsets[topic];
    offsets.resize(std::max(offsets.size(), ends.size()));
    for (int32_t partition = 0; partition < std::ssize(ends); ++partition) {
      if (offsets[partition] < ends[partition])
        ranges.push_back({{topic, partition}, offsets[partition], ends[partition]});
    }
  }
  return ranges;
}

Result<> SourceWriter::skip_lost_records(std::span<const Range> ranges) {
  stream::Offsets query;
  for (const Range& range : ranges) {
    if (checked_.insert(range.partition).second) query[range.partition] = stream::kEarliest;
  }
  if (query.empty()) return {};
  WT_ASSIGN(const stream::Offsets starts, reader_.client().offsets_at(query));
  std::optional<stream::MarkState> newest;
  for (const Range& range : ranges) {
    const auto start = starts.find(range.partition);
    if (start == starts.end() || start->second <= range.start) continue;
    if (!newest) {
      WT_ASSIGN(newest, reader_.newest());
    }
    const std::string& table = reader_.topics().at(range.partition.topic).table;
    WT_TRY(skip_records(copies_.touch(table), ends_of(table, &newest->total()),
                        "retention has deleted events that the sink had not applied"));
    // Retention may have gone past the last mark, if that is old enough.
    checked_.erase(range.partition);
  }
  return {};
}

Result<int64_t> SourceWriter::step() {
  if (reader_.mark_offset() < 0) return 0;
  const std::set<std::string> changed = reader_.take_changed();
  WT_TRY(follow_tables(changed));
  WT_TRY(skip_lost_records(unread_ranges(changed)));
  WT_TRY(copies_.commit());

  const std::vector<Range> ranges = unread_ranges(changed);
  contexts_.clear();
  WT_TRY(reader_.read(ranges));
  int64_t count = 0;
  for (;; ++count) {
    WT_ASSIGN(const stream::MergedReader::Record* record, reader_.next());
    if (record == nullptr) break;
    WT_TRY(apply(*record));
    if (buffer_.bytes() >= traits_.batch_bytes) WT_TRY(buffer_.send());
  }
  std::ranges::copy(reader_.take_commit_times(), std::back_inserter(commit_times_));

  for (const Range& range : ranges) {
    const auto& [topic, partition] = range.partition;
    copies_.touch(reader_.topics().at(topic).table).state.offsets[topic][partition] = range.end;
  }
  for (const std::string& topic : changed) {
    if (reader_.tables().contains(topic)) WT_TRY(copies_.finish(copies_.touch(topic)));
    const auto logged = reader_.topics().find(topic);
    if (logged == reader_.topics().end()) continue;
    for (int32_t partition = 0; partition < std::ssize(logged->second.ends); ++partition)
      unreported_[{topic, partition}] = logged->second.ends[partition];
  }
  copies_.position = {*reader_.origin(), reader_.mark_offset(), reader_.generation(), reader_.lsn()};
  has_unstored_ = true;
  if (count > 0) stepped_at_ = base::now();
  WT_TRY(copies_.commit());
  WT_TRY(request_recopies(changed));
  return count;
}

Result<> SourceWriter::apply(const stream::MergedReader::Record& record) {
  TopicContext& context = contexts_[record.topic];
  if (context.table == nullptr) {
    context.logged = &reader_.topics().at(*record.topic);
    context.table = &copies_.touch(context.logged->table);
    context.offsets = &context.table->state.offsets[*record.topic];
  }
  KeyedTable& table = *context.table;
  const schemas::Stamp& stamp = record.stamp;
  ++table.state.records;
  (*context.offsets)[record.message.partition()] = record.message.offset() + 1;
  if (stamp.repeats_truncate()) return {};
  if (context.logged->has_removals) {
    WT_TRY(copies_.rebuild(table, "a partition was dropped or detached"));
  } else if (stamp.op == Op::kTruncate) {
    WT_TRY(copies_.start_over(table, stamp.resync));
  } else {
    return apply_row(context, record);
  }
  return commit_within_step();
}

Result<> SourceWriter::commit_within_step() {
  // The tables that have had records are stored as far as they have come, and stay to be stored again.
  WT_TRY(copies_.commit());
  for (const auto& [topic, context] : contexts_) copies_.touch(context.table->topic);
  return {};
}

Result<> SourceWriter::apply_row(TopicContext& context, const stream::MergedReader::Record& record) {
  KeyedTable& table = *context.table;
  const schemas::Stamp& stamp = record.stamp;
  if (!context.router || !context.router->is_current() || context.router->version().version != stamp.schema_version) {
    WT_ASSIGN(const schemas::TableSchema* version, reader_.version(table.topic, stamp.schema_version));
    context.router = std::make_unique<ChangeRouter>(table, *version, traits_.builds_in_place);
  }
  if (!context.router->has_copies()) return {};
  WT_ASSIGN(const schemas::DecodedEvent event,
            decoder_.decode(record.message.value(), "", context.router->version(), buffer_.arena()));
  if (!(stamp.op == Op::kDelete ? event.before : event.after))
    return base::fail("event {} in topic {} has no row", event.id, *record.topic);
  table.rows_copied += stamp.op == Op::kRead ? 1 : 0;
  const char* loss =
      context.router->route({stamp, table.state.records, record.message.key(), event.before, event.after}, buffer_);
  if (loss == nullptr) return {};
  WT_TRY(copies_.rebuild(table, loss));
  return commit_within_step();
}

Result<> SourceWriter::request_recopies(const std::set<std::string>& topics) {
  std::vector<stream::BackfillRequest> requests;
  for (const std::string& topic : topics) {
    if (!copies_.is_active(topic) || reader_.tables().at(topic).copying) continue;
    KeyedTable& table = copies_.tables().at(topic);
    TableState& state = table.state;
    if (state.is_requested || state.newest() == nullptr || state.newest()->phase != KeptCopy::Phase::kAwaiting)
      continue;
    copies_.touch(topic).state.is_requested = has_unstored_ = true;
    table.requested_at = base::now();
    requests.push_back(
        {spec_.full_name(), topic, "", true, fmt::format("sink {} needs it: {}", spec_.name, state.reason)});
    base::log_info("sink {}: asking source {} to copy table {} for it, because {}", spec_.name, source_, state.name,
                   state.reason);
  }
  if (!requests.empty()) WT_TRY(stream::request_backfills(reader_.client(), source_, requests));
  return {};
}

base::Instant SourceWriter::next_due() const {
  if (buffer_.bytes() >= kLargeBatchBytes) return std::min(sent_at_ + traits_.write_interval, stepped_at_ + kQuietTime);
  if (!buffer_.empty()) return sent_at_ + traits_.write_interval;
  return has_unstored_ ? stored_at_ + std::max(kStoreInterval, traits_.write_interval) : base::Instant::max();
}

void SourceWriter::record_latencies() {
  for (const auto& [commit_ms, count] : std::exchange(commit_times_, {}))
    record_delivery_latency(spec_.full_name(), commit_ms, count);
}

Result<stream::Offsets> SourceWriter::write_if_due(bool is_busy) {
  const base::Instant now = base::now();
  if (!buffer_.empty()) {
    if (now < next_due()) return stream::Offsets();
    sent_at_ = now;
    WT_TRY(buffer_.send());
  }
  record_latencies();
  if (now < next_due() || (is_busy && now < stored_at_ + kBusyStoreInterval)) return stream::Offsets();
  WT_TRY(copies_.store());
  stored_at_ = now;
  has_unstored_ = false;
  return std::exchange(unreported_, {});
}

Result<> SourceWriter::take_requests() {
  WT_ASSIGN(const std::vector<std::string> requests, target_.requests());
  for (const std::string& request : requests) {
    const std::optional<std::string> topic = topic_to_rebuild(request);
    if (!topic) continue;
    if (copies_.is_active(*topic)) WT_TRY(copies_.rebuild(copies_.touch(*topic), "`verify --repair` asked for it"));
    WT_TRY(copies_.commit());
    WT_TRY(target_.remove_request(request));
  }
  return {};
}

Result<> SourceWriter::maintain(bool has_caught_up) {
  WT_TRY(buffer_.await());
  WT_TRY(take_requests());
  const base::Instant now = base::now();
  const bool is_full = now - reconciled_at_ >= base::paced(kReconcileInterval, copies_.tables().size());
  if (is_full) reconciled_at_ = now;
  WT_TRY(is_full ? copies_.reconcile() : target_.check_claim());
  std::set<std::string> unsettled;
  for (auto& [topic, table] : copies_.tables()) {
    if (!copies_.is_active(topic)) continue;
    if (is_full && table.state.error) WT_TRY(copies_.follow(table, false));
    if (table.state.has_more_rejected) WT_TRY(copies_.finish(table));
    if (table.state.is_settled()) continue;
    unsettled.insert(topic);
    if (reader_.tables().at(topic).copying || !has_caught_up) table.requested_at = now;
    if (now - table.requested_at > kRequestTimeout) table.state.is_requested = false;
  }
  WT_TRY(copies_.commit());
  return request_recopies(unsettled);
}

std::vector<base::TableStatus> SourceWriter::tables() {
  std::vector<base::TableStatus> all;
  for (const auto& [topic, table] : copies_.tables()) {
    if (copies_.is_active(topic)) all.push_back(status_of(table, spec_.full_name()));
  }
  return all;
}

}  // namespace sinks::keyed
