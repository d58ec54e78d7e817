#include "sinks/keyed/apply/copy_manager.h"

#include <algorithm>

#include "base/text/encoding.h"

namespace sinks::keyed {
namespace {

using base::Result;
using Phase = KeptCopy::Phase;

constexpr size_t kCopyIdBytes = 6;

/// Keeps a permanent error as the table's, and passes on a transient one.
Result<> keep_error(KeyedTable& table, base::Error error) {
  if (error.kind == base::ErrorKind::kTransient) return base::Failure(std::move(error));
  error.kind = base::ErrorKind::kPermanent;
  table.state.error = std::move(error);
  return {};
}

}  // namespace

void CopyManager::adopt(std::map<std::string, TableState> states) {
  for (auto& [topic, state] : states) {
    KeyedTable& table = tables_[topic] = {topic, std::move(state)};
    table.has_unknown_postponed = table.state.has_postponed_rows;
  }
}

void CopyManager::forget_all() {
  for (const auto& [topic, table] : std::exchange(tables_, {})) touched_.insert(topic);
}

KeyedTable& CopyManager::touch(const std::string& topic) {
  touched_.insert(topic);
  KeyedTable& table = tables_[topic];
  table.topic = topic;
  return table;
}

bool CopyManager::is_active(const std::string& topic) const {
  const auto logged = logged_.find(topic);
  return logged != logged_.end() && !logged->second.dormant;
}

Result<KeyedTable::Plan> CopyManager::make_plan(const schemas::TableSchema& shape) const {
  WT_ASSIGN(Copy copy, options_.plan(source_, shape));
  if (const Result<> suits = options_.target->check_table(shape, copy.layout); !suits)
    return base::within(suits.error(), "table {}", shape.name.text());
  WT_ASSIGN(std::optional<rules::Rule> filter, options_.tables.filter_for(source_, shape));
  if (const Result<> fits = filter ? filter->check(copy.shape) : Result<>(); !fits)
    return base::within(fits.error(), "`where` does not fit table {}", shape.name.text());
  return KeyedTable::Plan{std::move(copy), std::move(filter)};
}

Result<> CopyManager::begin_change(KeyedTable& table) {
  WT_TRY(buffer_.flush());
  touched_.insert(table.topic);
  ++table.revision;
  has_changes_ = true;
  return {};
}

Result<> CopyManager::follow(KeyedTable& table, bool has_all_rows) {
  const LoggedTable& logged = logged_.at(table.topic);
  TableState& state = table.state;
  KeptCopy* const kept = state.newest();
  const bool is_usable = kept != nullptr && kept->phase != Phase::kOutdated;
  const bool has_moved = std::exchange(state.continues, logged.continues) != logged.continues;
  state.name = logged.schema->name.text();
  state.masks = logged.masks;
  if (is_usable && !has_moved && table.plan && table.plan->copy.shape.version == logged.schema->version) return {};

  ++table.revision;
  Result<KeyedTable::Plan> plan = make_plan(*logged.schema);
  table.plan = plan ? std::optional(*plan) : std::nullopt;
  if (!plan) {
    if (is_usable) WT_TRY(outdate(table, "the sink could not keep it for a while"));
    return keep_error(table, plan.error());
  }
  if (is_usable) {
    const std::string reason = has_moved ? "it was renamed" : why_outdated(state, *kept, *plan);
    WT_TRY(reason.empty() ? alter(table, *kept) : outdate(table, reason));
    if (state.newest() != nullptr && state.newest()->phase != Phase::kOutdated) return {};
  }
  if (logged.dormant) return {};
  if (state.reason.empty()) state.reason = "the target does not have it";
  return add_copy(table, has_all_rows ? Phase::kFilling : Phase::kAwaiting);
}

Result<> CopyManager::alter(KeyedTable& table, KeptCopy& kept) {
  Copy altered = table.plan->copy;
  altered.id = kept.copy.id;
  if (altered.shape.version == kept.copy.shape.version && altered.layout == kept.copy.layout) return {};
  if (!options_.target->can_alter(kept.copy, altered)) {
    return outdate(table, altered.shape.version == kept.copy.shape.version ? "the sink's settings for it have changed"
                                                                           : "its columns have changed");
  }
  WT_TRY(begin_change(table));
  // A successor then starts at this mark, and so repeats this alteration before it writes.
  WT_TRY(store());
  touched_.insert(table.topic);
  if (Result<> done = target_.alter(kept.copy, altered); !done) {
    if (done.error().kind == base::ErrorKind::kTransient) return done;
    return outdate(table, "it could not be altered: " + done.error().message);
  }
  kept.copy = std::move(altered);
  if (!table.state.next) unpublished_.insert(table.topic);
  return {};
}

Result<> CopyManager::outdate(KeyedTable& table, const std::string& reason) {
  WT_TRY(begin_change(table));
  TableState& state = table.state;
  has_unused_ = has_unused_ || state.next;
  state.next.reset();
  if (state.live) state.live->phase = Phase::kOutdated;
  state.reason = reason;
  return {};
}

Result<> CopyManager::check_other_sources(const Copy& copy) const {
  const auto other = other_places_.find(copy.layout.place);
  return other == other_places_.end() ? Result<>() : same_place(other->second, copy);
}

Result<> CopyManager::create(const KeyedTable& table, const Copy& copy) {
  for (const auto& [topic, other] : tables_) {
    const KeptCopy* kept = other.state.newest();
    if (&other == &table || kept == nullptr || kept->copy.layout.place != copy.layout.place || !is_active(topic))
      continue;
    // It may be about to leave the place.
    const Result<Copy> planned = options_.plan(source_, *logged_.at(topic).schema);
    if (!planned || planned->layout.place == copy.layout.place) return same_place(kept->copy.shape.name.text(), copy);
  }
  WT_TRY(check_other_sources(copy));
  WT_TRY(target_.check_place(copy));
  return target_.create(copy);
}

Result<> CopyManager::add_copy(KeyedTable& table, Phase phase) {
  WT_TRY(begin_change(table));
  TableState& state = table.state;
  Copy copy = table.plan->copy;
  copy.id = base::random_hex(kCopyIdBytes);
  if (const Result<> made = create(table, copy); !made) return keep_error(table, made.error());
  state.next = {std::move(copy), table.plan->filter_text(), phase};
  state.error.reset();
  state.rejected.clear();
  state.has_more_rejected = state.has_postponed_rows = table.has_unknown_postponed = false;
  table.postponed.clear();
  table.rows_copied = 0;
  // Where users have nothing to read, they may as well see it fill.
  if (!state.live && !published_places_.contains(state.next->copy.layout.place)) promote(table);
  return {};
}

void CopyManager::promote(KeyedTable& table) {
  TableState& state = table.state;
  if (state.live) state.retired.push_back(state.live->copy.id);
  state.live = std::exchange(state.next, std::nullopt);
  has_unused_ = has_unused_ || !state.retired.empty() || published_places_.contains(state.live->copy.layout.place);
  state.is_truncated = false;
  unpublished_.insert(table.topic);
}

Result<> CopyManager::rebuild(KeyedTable& table, const std::string& reason) {
  const KeptCopy* kept = table.state.newest();
  if (kept != nullptr && kept->phase == Phase::kAwaiting) return {};
  WT_TRY(outdate(table, reason));
  return table.plan && is_active(table.topic) ? add_copy(table, Phase::kAwaiting) : Result<>();
}

Result<> CopyManager::start_over(KeyedTable& table, bool is_recopy) {
  WT_TRY(begin_change(table));
  table.state.is_requested = false;
  if (KeptCopy* kept = table.state.newest(); kept != nullptr && kept->phase != Phase::kOutdated && !kept->is_used) {
    kept->phase = Phase::kFilling;
    table.state.is_truncated = table.state.next && (table.state.is_truncated || !is_recopy);
    return {};
  }
  table.state.is_truncated = table.state.is_truncated || !is_recopy;
  WT_TRY(outdate(table, "the sink could not make a table for its last re-copy"));
  return table.plan ? add_copy(table, Phase::kFilling) : Result<>();
}

Result<> CopyManager::finish(KeyedTable& table) {
  const LoggedTable& logged = logged_.at(table.topic);
  TableState& state = table.state;
  if (state.is_truncated && state.next) {
    WT_TRY(begin_change(table));
    promote(table);
  }
  state.is_being_copied = logged.copying;
  KeptCopy* const kept = state.newest();
  const bool is_reread = std::exchange(state.rereads, logged.rereads) != logged.rereads;
  if (kept == nullptr) return {};
  // A row's new values do not tell where its entry is, or whether it has one.
  if (is_reread && (!kept->filter.empty() || !kept->copy.is_identified_by_key()))
    return rebuild(table, "a migration may have rewritten values that it picks or finds rows by");
  // The rows that it has lost track of may have been corrected with the others.
  if (state.has_more_rejected && state.rejected.empty()) return rebuild(table, "it lacks rows that it could not hold");
  if (kept->phase != Phase::kFilling || logged.copying || logged.dormant) return {};
  WT_TRY(begin_change(table));
  if (state.has_postponed_rows) return rebuild(table, "updates left out values while it was copied");
  kept->phase = Phase::kComplete;
  state.reason.clear();
  // A copy that lacks many rows, as under a wrong mapping, would be worse than the one that users have.
  if (state.next && (!state.has_more_rejected || !state.live)) promote(table);
  if (state.is_settled()) retire_predecessors(table);
  return {};
}

void CopyManager::retire_predecessors(KeyedTable& table) {
  for (const auto& [topic, ends] : table.state.continues) {
    const auto earlier = tables_.find(topic);
    if (earlier == tables_.end() || is_active(topic)) continue;
    TableState& state = earlier->second.state;
    if (!state.live || state.live->copy.shape.oid != table.state.live->copy.shape.oid) continue;
    table.state.retired.push_back(state.live->copy.id);
    state.live = state.next = std::nullopt;
    ++touch(topic).revision;
    has_unused_ = true;
  }
}

Result<> CopyManager::store() {
  WT_TRY(buffer_.flush());
  if (touched_.empty() && stored_position_ == position) return {};
  std::vector<std::pair<std::string, std::string>> records;
  for (const std::string& topic : std::exchange(touched_, {})) {
    const auto table = tables_.find(topic);
    records.emplace_back(TableState::record_name(topic), table == tables_.end() ? "" : table->second.state.encode());
  }
  records.emplace_back(SinkPosition::kRecordName, position.encode());
  WT_TRY(target_.store(records));
  stored_position_ = position;
  return {};
}

Result<> CopyManager::publish(KeyedTable& table) {
  TableState& state = table.state;
  if (!state.live) return {};
  Result<> published = check_other_sources(state.live->copy);
  if (published) published = target_.publish(state.live->copy);
  if (published) published_places_.insert(state.live->copy.layout.place);
  if (published && (!state.error || state.live->phase == Phase::kOutdated)) return {};
  touched_.insert(table.topic);
  state.error.reset();
  return published ? Result<>() : keep_error(table, published.error());
}

Result<> CopyManager::commit() {
  if (!std::exchange(has_changes_, false)) return {};
  WT_TRY(store());
  for (const std::string& topic : std::exchange(unpublished_, {})) WT_TRY(publish(tables_.at(topic)));
  return has_unused_ ? reconcile() : Result<>();
}

Result<> CopyManager::reconcile(KeyedTable& table, const std::map<std::string, FoundCopy>& found) {
  TableState& state = table.state;
  const auto is_lost = [&](const std::optional<KeptCopy>& kept) { return kept && !found.contains(kept->copy.id); };
  if (std::erase_if(state.retired, [&](const std::string& id) { return !found.contains(id); }) > 0)
    touched_.insert(table.topic);
  if (is_lost(state.live) || is_lost(state.next)) {
    WT_TRY(begin_change(table));
    if (is_lost(state.live)) state.live.reset();
    if (is_lost(state.next)) state.next.reset();
    if (!state.next) WT_TRY(rebuild(table, "it is gone from the target"));
  }
  if (!state.live || !found.contains(state.live->copy.id)) return {};
  const FoundCopy& live = found.at(state.live->copy.id);
  const bool is_outdated = state.live->phase == Phase::kOutdated;
  const bool is_in_shape = live.published_version == 0 || live.published_version == state.live->copy.shape.version;
  // Two sources can take one place at the same time, and find that out only later.
  const bool is_sound = is_outdated || (!state.error && !other_places_.contains(live.place));
  if (live.is_published && is_in_shape && is_sound) return {};
  const auto has_its_place = [&](const auto& other) {
    const std::optional<KeptCopy>& theirs = other.second.state.live;
    return other.first != table.topic && theirs && theirs->copy.layout.place == live.place && is_active(other.first);
  };
  if ((is_outdated || !is_active(table.topic)) && std::ranges::any_of(tables_, has_its_place)) {
    WT_TRY(begin_change(table));
    state.live.reset();
  } else if (is_active(table.topic)) {
    unpublished_.insert(table.topic);
  }
  return {};
}

Result<> CopyManager::reconcile() {
  WT_TRY(buffer_.await());
  WT_ASSIGN(other_places_, others_.places());
  WT_ASSIGN(std::vector<FoundCopy> listed, target_.list_copies());
  // The list may have a successor's copies, but then this fails.
  WT_TRY(target_.check_claim());
  std::map<std::string, FoundCopy> found;
  published_places_.clear();
  for (FoundCopy& copy : listed) {
    if (copy.is_published) published_places_.insert(copy.place);
    found.emplace(copy.id, copy);
  }
  for (auto& [topic, table] : tables_) WT_TRY(reconcile(table, found));
  if (std::exchange(has_changes_, false)) WT_TRY(store());
  // Publishing makes the list out of date, so dropping waits for the next one.
  has_unused_ = false;
  bool has_published = false;
  for (const std::string& topic : std::exchange(unpublished_, {})) {
    WT_TRY(publish(tables_.at(topic)));
    has_published = has_published || !tables_.at(topic).state.error;
  }
  return has_published ? Result<>() : drop_unused(found);
}

Result<> CopyManager::drop_unused(const std::map<std::string, FoundCopy>& found) {
  std::set<std::string_view> used;
  std::set<std::string_view> retired;
  for (const auto& [topic, table] : tables_) {
    const TableState& state = table.state;
    if (state.live) used.insert(state.live->copy.id);
    if (state.next) used.insert(state.next->copy.id);
    // Until its successor can be published, users go on reading a retired copy.
    (state.error ? used : retired).insert(state.retired.begin(), state.retired.end());
  }
  for (const auto& [id, copy] : found) {
    if (!used.contains(id) && (!copy.is_published || retired.contains(id))) WT_TRY(target_.drop(copy));
  }
  return {};
}

}  // namespace sinks::keyed
