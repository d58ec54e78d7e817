#include "connectors/postgres/standby/store_follower.h"

#include <algorithm>

#include "base/logging/log.h"
#include "stream/mark_history.h"
#include "stream/topics.h"

namespace connectors::postgres {
namespace {

using base::Result;
using schemas::Op;

constexpr int kMarksPerStep = 100;
constexpr base::Seconds kNextMarkTimeout{5};

}  // namespace

Result<std::unique_ptr<StoreFollower>> StoreFollower::open(const stream::Client& client, const std::string& source,
                                                           RowStore& store, const stream::MarkState& newest) {
  std::unique_ptr<StoreFollower> follower(new StoreFollower(client, source, store));
  WT_TRY(follower->start(newest));
  return follower;
}

Result<> StoreFollower::catch_up(const stream::Client& client, const std::string& source, RowStore& store,
                                 const stream::MarkState& newest, const std::stop_token& stop) {
  base::log_info("source {}: bringing the row store up to date from the log", source);
  WT_ASSIGN(const auto follower, open(client, source, store, newest));
  while (follower->marks_.commit_offset() < newest.commit_offset()) {
    WT_ASSIGN(const bool moved, follower->step(kNextMarkTimeout, newest.commit_offset()));
    if (!moved || stop.stop_requested()) return base::transient("the row store has not caught up with the log yet");
  }
  return {};
}

std::string StoreFollower::schema_topic(const std::string& topic, const stream::TableMark& mark) {
  if (mark.audience == stream::kStandbyAudience) return mark.side_of;
  return mark.schema_version > 0 && mark.side_of.empty() ? topic : "";
}

Result<> StoreFollower::start(const stream::MarkState& newest) {
  opened_at_ = newest.commit_offset();
  WT_ASSIGN(schemas_, stream::SchemaStore::open(client_, source_));
  const stream::TopicPartition marks{stream::marks_topic(source_), 0};
  stream::Offsets wanted = {{marks, stream::kEarliest}};
  for (const auto& [topic, table] : newest.total().tables) {
    for (int32_t partition = 0; partition < std::ssize(table.ends); ++partition) {
      if (!schema_topic(topic, table).empty()) wanted[{topic, partition}] = stream::kEarliest;
    }
  }
  WT_ASSIGN(stream::Offsets earliest, client_.offsets_at(wanted));
  const int64_t first_mark = earliest.extract(marks).mapped();
  WT_ASSIGN(const bool resumes, resume(earliest));
  if (!resumes) WT_TRY(start_over(newest.total(), earliest));
  WT_ASSIGN(mark_reader_, client_.read({{marks, std::max(first_mark, marks_.commit_offset() + 1)}}, {.follows = true}));
  return {};
}

Result<int64_t*> StoreFollower::next_offset(const stream::TopicPartition& partition) {
  if (const auto known = next_.find(partition); known != next_.end()) return &known->second;
  if (partition.topic.starts_with(stream::kSideTopicPrefix)) return &next_[partition];
  WT_ASSIGN(const schemas::TableSchema* first, schemas_->get(partition.topic, 1));
  return &(next_[partition] = first->start_of(partition.partition));
}

Result<bool> StoreFollower::resume(const stream::Offsets& earliest) {
  const RowStore::Checkpoint checkpoint = store_.checkpoint();
  if (checkpoint.mark < 0 || checkpoint.mark > opened_at_) return false;
  WT_ASSIGN(marks_, stream::read_marks(client_, source_, checkpoint.mark + 1));
  if (marks_.commit_offset() != checkpoint.mark || marks_.total().lsn != checkpoint.lsn) return false;
  for (const auto& [topic, table] : marks_.total().tables) {
    if (schema_topic(topic, table).empty()) continue;
    for (int32_t partition = 0; partition < std::ssize(table.ends); ++partition)
      next_[{topic, partition}] = table.ends[partition];
    if (table.progress.empty()) continue;
    const RowStoreState state = TableProgress::from_json(table.parsed_progress()).row_store;
    counts_[state.id_for(topic)] = {state.fills, state.purges};
    take_progress(topic, table.parsed_progress());
  }
  for (const auto& [partition, first] : earliest) {
    WT_ASSIGN(const int64_t* next, next_offset(partition));
    if (*next < first) return false;
  }
  return true;
}

Result<> StoreFollower::start_over(const stream::Mark& newest, const stream::Offsets& earliest) {
  WT_TRY(store_.clear());
  marks_ = {};
  next_.clear();
  tables_.clear();
  counts_.clear();
  std::set<std::string> lost;
  for (const auto& [partition, first] : earliest) {
    WT_ASSIGN(int64_t* const next, next_offset(partition));
    if (*next < first) lost.insert(partition.topic);
    *next = std::max(*next, first);
  }
  for (const auto& [topic, table] : newest.tables) {
    const bool has_lost = lost.contains(topic) || std::ranges::any_of(table.continues, [&](const auto& earlier) {
                            return lost.contains(earlier.first);
                          });
    const RowStoreState state = TableProgress::from_json(table.parsed_progress()).row_store;
    if (has_lost && state.store == store_.id()) store_.set_incomplete(state.id_for(topic), true);
  }
  return {};
}

void StoreFollower::take_progress(const std::string& topic, const base::Json& progress) {
  TableProgress parsed = TableProgress::from_json(progress);
  const RowStore::TableId id = parsed.row_store.id_for(topic);
  const FollowedTable& table =
      tables_[topic] = {std::move(parsed.row_store), id, parsed.backfilled[stream::kStandbyAudience].request};
  for (const auto& [left, ends] : marks_.total().tables.at(topic).continues) left_topics_.insert(left);
  Counts& counts = counts_[id];
  if (std::exchange(counts.purges, table.state.purges) != table.state.purges) store_.set_unpurged(id, true);
  if (std::exchange(counts.fills, table.state.fills) != table.state.fills) {
    store_.set_incomplete(id, true);
    counts.request.reset();
  }
}

Result<bool> StoreFollower::step(base::Millis timeout, int64_t last_mark) {
  merged_.pause_if_idle();
  std::set<std::string> topics;
  int taken = 0;
  while (taken < kMarksPerStep && marks_.commit_offset() < last_mark) {
    WT_ASSIGN(const stream::Message message, mark_reader_->next(taken > 0 ? base::Millis() : timeout));
    if (!message) break;
    WT_ASSIGN(const stream::Mark mark, stream::decode_mark(message.value()));
    if (!marks_.apply(message.offset(), mark)) continue;
    ++taken;
    for (const auto& [topic, table] : mark.tables) {
      topics.insert(topic);
      if (!table.progress.empty()) take_progress(topic, table.parsed_progress());
    }
  }
  if (taken == 0) return false;
  const stream::Mark& total = marks_.total();
  const base::Json& receipt = total.source_state["store"];
  if (marks_.commit_offset() > opened_at_ && receipt["id"].text() != store_.id())
    return base::transient("the source has started another row store");
  store_.follow_to({marks_.origin()->generation, total.lsn});
  if (const Result<> applied = apply(topics); !applied) {
    WT_TRY(applied.error().kind == base::ErrorKind::kTransient ? applied : skip_all(applied.error()));
  }
  for (const std::string& topic : topics) {
    const auto table = tables_.find(topic);
    if (table == tables_.end()) continue;
    const auto& [state, id, backfilled] = table->second;
    const std::optional<int64_t>& request = counts_[id].request;
    const bool is_dropped = state.store != store_.id() && marks_.commit_offset() >= opened_at_;
    if (is_dropped || (request && backfilled >= *request)) store_.set_incomplete(id, false);
  }
  WT_TRY(store_.reach({marks_.commit_offset(), total.lsn}, receipt));
  return true;
}

Result<> StoreFollower::skip_all(const base::Error& error) {
  base::log_warn("source {}: the row store starts over, because {}", source_, error.text());
  WT_TRY(store_.clear());
  for (const auto& [topic, table] : tables_) {
    store_.set_incomplete(table.id, table.state.store == store_.id());
    counts_[table.id].request.reset();
  }
  return {};
}

Result<> StoreFollower::apply(const std::set<std::string>& topics) {
  std::vector<stream::MergedReader::Range> ranges;
  for (const std::string& topic : topics) {
    const auto mark = marks_.total().tables.find(topic);
    if (mark == marks_.total().tables.end() || schema_topic(topic, mark->second).empty()) continue;
    const auto table = tables_.find(topic);
    const bool is_wanted =
        table == tables_.end() || table->second.state.store == store_.id() || left_topics_.contains(topic);
    for (int32_t partition = 0; partition < std::ssize(mark->second.ends); ++partition) {
      WT_ASSIGN(int64_t* const next, next_offset({topic, partition}));
      const int64_t end = mark->second.ends[partition];
      if (is_wanted && *next < end) ranges.push_back({{topic, partition}, *next, end});
      *next = std::max(*next, end);
    }
  }
  WT_TRY(merged_.start(ranges));
  for (;;) {
    WT_ASSIGN(const stream::MergedReader::Record* record, merged_.next());
    if (record == nullptr) return {};
    // What a truncate makes stale is in the table's progress.
    if (!record->stamp.tombstone && record->stamp.op != Op::kTruncate) WT_TRY(apply(*record));
  }
}

Result<> StoreFollower::apply(const stream::MergedReader::Record& record) {
  const stream::Mark& total = marks_.total();
  const stream::Message& message = record.message;
  const auto own_topic = [&](const std::string* topic) {
    return topic->starts_with(stream::kSideTopicPrefix) ? &total.tables.at(*topic).side_of : topic;
  };
  const std::string& topic = *own_topic(record.topic);
  const auto table =
      tables_.find(left_topics_.contains(*record.topic)
                       ? *own_topic(&total.present_topic(*record.topic, message.partition(), message.offset()))
                       : topic);
  if (table == tables_.end() || table->second.state.store != store_.id()) return {};
  const RowStoreState& state = table->second.state;
  WT_ASSIGN(const schemas::TableSchema* shape, schemas_->get(topic, record.stamp.schema_version));
  if (shape->keyless() || record.stamp.position < state.floor) return {};
  arena_.clear();
  WT_ASSIGN(const schemas::DecodedEvent event,
            decoder_.decode(message.value(), message.header(schemas::kSupplementHeader).value_or(""), *shape, arena_));
  const std::optional<schemas::Row>& row = event.after ? event.after : event.before;
  if (!row) return base::fail("offset {} of topic {} has no row", message.offset(), *record.topic);
  key_.clear();
  state.append_key(key_, *shape, *shape, *row);
  return store_.write_if_newer(table->second.id, key_, record.stamp.position,
                               event.after ? state.stored_version(*schemas_, *shape) : 0,
                               event.after.value_or(schemas::Row()));
}

Result<> StoreFollower::maintain() {
  if (marks_.commit_offset() < opened_at_) return {};
  WT_TRY(store_.sync());
  RowStore::Floors floors;
  std::vector<stream::BackfillRequest> requests;
  std::vector<RowStore::TableId> asked;
  for (const auto& [topic, table] : tables_) {
    const int32_t version = marks_.total().tables.at(topic).schema_version;
    WT_ASSIGN(const schemas::TableSchema* shape, version > 0 ? schemas_->get(topic, version) : nullptr);
    floors[table.id] = table.state.staleness(shape);
    if (!store_.incomplete().contains(table.id) || counts_[table.id].request) continue;
    requests.push_back({stream::kStandbyAudience, topic, "", true, "a standby's row store lacks its rows"});
    asked.push_back(table.id);
  }
  if (!requests.empty()) {
    WT_ASSIGN(const int64_t last, stream::request_backfills(client_, source_, requests));
    // Records of others may lie between ours, so each is looked up.
    WT_ASSIGN(const stream::ControlLog control, stream::ControlLog::open(client_));
    for (size_t at = 0; at < asked.size(); ++at)
      counts_[asked[at]].request =
          std::min(last, stream::last_backfill(control, source_, stream::kStandbyAudience, requests[at].topic));
  }
  store_.set_durable({marks_.origin()->generation, marks_.total().lsn});
  store_.release(std::move(floors));
  WT_ASSIGN(const bool has_purged, store_.has_purged());
  if (!has_purged) return {};
  for (const auto& [id, count] : std::exchange(purging_, {})) store_.set_unpurged(id, counts_[id].purges != count);
  for (const RowStore::TableId id : store_.unpurged()) purging_[id] = counts_[id].purges;
  if (!purging_.empty()) store_.start_purge({store_.unpurged().begin(), store_.unpurged().end()});
  return {};
}

}  // namespace connectors::postgres
