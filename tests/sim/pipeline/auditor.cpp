#include "tests/sim/pipeline/auditor.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/text/text.h"
#include "stream/event_record.h"
#include "stream/topics.h"

namespace sim::pipeline {
namespace {

using base::Json;
using schemas::Op;

constexpr std::array<const char*, 3> kColumns = {"id", "n", "body"};

std::string topic_of(TableId table) { return stream::table_topic("shop", {"public", kTableNames[table]}); }

/// An id is <source>-<LSN in hexadecimal>-<ordinal>, and may go on.
std::pair<Lsn, uint64_t> change_in_id(std::string_view id) {
  const std::vector<std::string_view> parts = base::split(id, '-');
  std::pair<Lsn, uint64_t> change;
  if (parts.size() < 3) return change;
  std::from_chars(parts[1].begin(), parts[1].end(), change.first.value, 16);
  change.second = base::parse_number<uint64_t>(parts[2]).value_or(0);
  return change;
}

std::string change_text(const std::pair<Lsn, uint64_t>& change) {
  return fmt::format("change {} of the commit at {}", change.second, schemas::lsn_text(change.first));
}

/// The keys that a change must keep its order with. A keyless table's rows are their own keys.
std::set<std::string> keys_of(const Change& change) {
  std::set<std::string> keys;
  for (const std::optional<ModelRow>& row : {change.before, change.after}) {
    if (row) keys.insert(change.table == kAccounts ? row->front() : fmt::format("{} {}", (*row)[0], (*row)[1]));
  }
  return keys;
}

bool must_be_in_order(const Change& one, const Change& other) {
  if (one.table != other.table) return false;
  if (one.op == Op::kTruncate || other.op == Op::kTruncate) return true;
  return std::ranges::any_of(keys_of(one),
                             [keys = keys_of(other)](const std::string& key) { return keys.contains(key); });
}

}  // namespace

void Auditor::read_marks() {
  const auto topic = log_.topics().find(stream::marks_topic("shop"));
  for (; topic != log_.topics().end() && marks_read_ < std::ssize(topic->second.partitions[0]); ++marks_read_) {
    const auto& [message, appended_at] = topic->second.partitions[0][marks_read_];
    if (!marks_.apply(marks_read_, stream::decode_mark(message.value()).value())) continue;
    for (const TableId table : {kAccounts, kTags}) {
      const auto found = marks_.total().tables.find(topic_of(table));
      if (found == marks_.total().tables.end()) continue;
      copying_since_[table].emplace_back(appended_at, found->second.copying);
      if (found->second.schema_version > 0 && !found->second.copying) {
        whole_tables_[marks_read_].push_back(table);
        if (table == kAccounts && !copied_at_) copied_at_ = marks_.total().lsn;
      }
    }
  }
}

void Auditor::check_replica() {
  // No other thread runs between these queries, so they see one state.
  const auto position = replica_.query({"select mark_offset, lsn from waltide_positions"});
  if (!position || position->empty()) return;
  const int64_t mark = base::parse_number<int64_t>(position->front()[0].value()).value();
  if (mark < replica_mark_) world_.violate("the replica's position has gone back");
  if (std::exchange(replica_mark_, mark) == mark) return;
  replica_lsn_ = schemas::parse_lsn(position->front()[1].value()).value_or(Lsn());
  read_marks();
  const Contents contents = database_.contents_at(replica_lsn_);
  for (const TableId table : whole_tables_[mark]) {
    std::multiset<ModelRow> expected;
    std::multiset<ModelRow> found;
    for (const auto& [key, row] : contents[table]) expected.insert(row);
    const auto rows = replica_.query({fmt::format("select id, n, body from {}", kTableNames[table])});
    for (const auto& row : rows.value_or(sinks::database::TextRows())) {
      found.insert({row[0].value_or("null"), row[1].value_or("null"), row[2].value_or("null")});
    }
    world_.count("states of the replica that were checked");
    if (found == expected) continue;
    std::vector<ModelRow> differing;
    std::ranges::set_symmetric_difference(found, expected, std::back_inserter(differing));
    world_.violate(
        fmt::format("the replica shows a state that the source was never in: at {}, table {} differs in row {}",
                    schemas::lsn_text(replica_lsn_), kTableNames[table], fmt::join(differing.front(), "|")));
  }
}

std::map<Auditor::ChangeId, const Change*> Auditor::changes() const {
  std::map<ChangeId, const Change*> all;
  for (const Transaction& transaction : database_.wal()) {
    if (transaction.commit_lsn < database_.slot_start.value_or(database_.wal_end())) continue;
    for (uint64_t ordinal = 0; const Change& change : transaction.changes)
      all[{transaction.commit_lsn, ++ordinal}] = &change;
  }
  return all;
}

std::string Auditor::find_laggard() {
  read_marks();
  std::map<ChangeId, const Change*> missing = changes();
  const Lsn last_commit = missing.empty() ? Lsn() : missing.rbegin()->first.first;
  if (marks_.total().lsn <= last_commit || whole_tables_[marks_.commit_offset()].size() < kTableNames.size())
    return "the log";
  for (const auto& [topic, table] : marks_.total().tables) {
    if (!table.parsed_progress()["copy"].is_null()) return "the row store";
  }
  if (replica_lsn_ <= last_commit || whole_tables_[replica_mark_].size() < kTableNames.size()) return "the replica";
  for (const ModelEndpoint::Arrival& arrival : endpoint_.arrivals()) {
    if (arrival.is_accepted) missing.erase(change_in_id(arrival.id));
  }
  return missing.empty() ? "" : "the hook, which lacks " + change_text(missing.begin()->first);
}

void Auditor::check_rows(const std::string& what, std::string_view event, const Change& change, bool must_be_whole) {
  const Json json = Json::parse(event).value();
  const bool changes_key =
      change.before && change.after && (change.table != kAccounts || (*change.before)[0] != (*change.after)[0]);
  for (const auto& [side, row] : {std::pair("before", &change.before), {"after", &change.after}}) {
    // Either half of a key change has one side only.
    if (json[side].is_null() && (changes_key || !must_be_whole || !*row)) continue;
    for (size_t column = 0; column < kColumns.size(); ++column) {
      if (!json[side].has(kColumns[column]) && !must_be_whole) continue;
      if (*row && json[side][kColumns[column]].text() == (**row)[column]) continue;
      world_.violate(fmt::format("{} has a wrong or missing value in {}.{}: {}", what, side, kColumns[column], event));
    }
  }
  if (change.op == Op::kUpdate && change.table == kAccounts && json["before"].has("n"))
    world_.count("old rows from the row store");
}

bool Auditor::was_copying(TableId table, base::Instant time) const {
  bool is_copying = false;
  for (const auto& [since, copying] : copying_since_.at(table)) {
    // A mark can have the same time as the records on either side of it.
    if (since <= time) is_copying = copying || (is_copying && since == time);
  }
  return is_copying;
}

void Auditor::check_log() {
  read_marks();
  const std::map<ChangeId, const Change*> all = changes();
  std::map<ChangeId, int64_t> records;
  for (const TableId table : {kAccounts, kTags}) {
    for (const std::vector<MemoryLog::Entry>& partition : log_.topics().at(topic_of(table)).partitions) {
      schemas::Position last;
      for (const auto& [message, appended_at] : partition) {
        const schemas::Stamp stamp = stream::stamp_of(message).value();
        const bool is_void = marks_.is_void(topic_of(table), message.partition(), message.offset(), stamp.epoch);
        if (is_void) world_.count("records of a deposed source");
        if (!is_void && stamp.position.from_copy() && !was_copying(table, appended_at))
          world_.violate("a copy has written before a mark said that it had begun");
        // A resync's truncate and rows, and the rows of a copy, are no changes.
        if (is_void || stamp.position.from_copy() || stamp.op == Op::kRead) continue;
        const ChangeId id{stamp.position.lsn, stamp.position.ordinal};
        if (stamp.position <= std::exchange(last, stamp.position))
          world_.violate("the log repeats or reorders " + change_text(id));
        if (!all.contains(id)) return world_.violate("the log has " + change_text(id) + ", which did not happen");
        ++records[id];
        check_rows("in the log, " + change_text(id), message.value(), *all.at(id),
                   copied_at_ && id.first >= *copied_at_);
      }
    }
  }
  for (const auto& [id, change] : all) {
    const auto partitions = std::ssize(log_.topics().at(topic_of(change->table)).partitions);
    const bool moves = change->op == Op::kUpdate && keys_of(*change).size() > 1;
    const int64_t expected = change->op == Op::kTruncate ? partitions : moves ? 2 : 1;
    if (records[id] != expected)
      world_.violate(fmt::format("the log has {} records of {}, and not {}", records[id], change_text(id), expected));
  }
}

void Auditor::check_hook() {
  const std::map<ChangeId, const Change*> all = changes();
  std::map<ChangeId, const Change*> unaccepted = all;
  for (const ModelEndpoint::Arrival& arrival : endpoint_.arrivals()) {
    const ChangeId id = change_in_id(arrival.id);
    if (!all.contains(id))
      return world_.violate(fmt::format("the hook got event {}, which did not happen", arrival.id));
    check_rows("at the hook, " + change_text(id), arrival.body, *all.at(id), false);
    for (auto earlier = unaccepted.begin(); earlier != unaccepted.end() && earlier->first < id; ++earlier) {
      if (!must_be_in_order(*earlier->second, *all.at(id))) continue;
      return world_.violate(
          fmt::format("the hook got {} out of order, before {}", change_text(id), change_text(earlier->first)));
    }
    if (arrival.is_accepted && unaccepted.erase(id) == 0) world_.count("events that the hook got again");
  }
}

}  // namespace sim::pipeline
