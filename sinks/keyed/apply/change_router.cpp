#include "sinks/keyed/apply/change_router.h"

#include <algorithm>

namespace sinks::keyed {
namespace {

using schemas::Cell;
using schemas::Op;
using schemas::Row;
using Phase = KeptCopy::Phase;

constexpr size_t kMaxPostponedKeys = 100000;
constexpr const char* kLacksValue = "an update left out a value that the source did not know";

/// A mapping can have values of its own, and may end before the batch does.
Row mapped(const schemas::RowMapping& mapping, Row row, base::Arena& arena) {
  if (mapping.changes_nothing()) return row;
  const std::span<Cell> cells = arena.make<Cell>(mapping.size());
  for (size_t column = 0; column < cells.size(); ++column) {
    cells[column] = mapping.cell(row, column);
    cells[column].text = arena.copy(cells[column].text);
  }
  return cells;
}

bool is_identified(const Layout& layout, Row row) {
  return std::ranges::all_of(layout.identity, [&](size_t column) { return row[column].known(); });
}

bool is_same_entry(const Layout& layout, Row one, Row other) {
  return std::ranges::all_of(layout.identity, [&](size_t column) { return one[column] == other[column]; });
}

bool has_same_key(const schemas::TableSchema& from, const schemas::TableSchema& to) {
  return std::ranges::is_permutation(schemas::trace_key(to, schemas::trace_columns(from, to)), from.key);
}

}  // namespace

ChangeRouter::ChangeRouter(KeyedTable& table, const schemas::TableSchema& version, bool builds_in_place)
    : table_(table), version_(version), revision_(table.revision) {
  if (version.is_outbox) return;
  if (table.plan && table.plan->filter) {
    to_plan_.emplace(version, table.plan->copy.shape);
    filter_ = table.plan->filter->bind(table.plan->copy.shape).value();
  }
  if (!version.record_key.empty() || version.avro) encoder_.emplace(version, "", "");
  TableState& state = table.state;
  const bool is_overwritten =
      builds_in_place && state.live && state.next && state.live->copy.layout.place == state.next->copy.layout.place;
  if (state.live && !is_overwritten) add_route(*state.live);
  // A copy that stays empty can take the re-copy that it waits for.
  if (state.next && (builds_in_place || state.next->phase != Phase::kAwaiting)) add_route(*state.next);
}

void ChangeRouter::add_route(KeptCopy& kept) {
  const bool must_be_exact = kept.phase == Phase::kFilling || kept.phase == Phase::kComplete;
  if (must_be_exact && !schemas::keeps_rows(version_, kept.copy.shape)) {
    loss_ = "the log has changes of another shape than the table's";
  } else if (has_same_key(version_, kept.copy.shape)) {
    routes_.push_back({&kept, {version_, kept.copy.shape}, must_be_exact});
  }
}

ChangeRouter::Verdicts ChangeRouter::judge(const RowChange& change, base::Arena& arena) const {
  // Without a plan there is no telling which rows are to be kept out.
  if (!table_.plan) return {{.lacks_value = true}};
  if (!filter_) return {{.matches = true}};
  const auto test = [&](Row row) { return filter_->test({.after = mapped(*to_plan_, row, arena)}); };
  const rules::Verdict before = change.before ? test(*change.before) : rules::Verdict{.matches = true};
  return {change.after ? test(*change.after) : rules::Verdict(), before.matches || before.undecided};
}

const char* ChangeRouter::route(const RowChange& change, WriteBuffer& buffer) {
  base::Arena& arena = buffer.arena();
  if (encoder_) {
    key_.clear();
    encoder_->append_key(key_, change.after ? *change.after : *change.before);
  }
  const Write common{.version = 2 * change.number,
                     .op = change.stamp.op,
                     .position = change.stamp.position,
                     .key = arena.copy(encoder_ ? std::string_view(key_) : change.record_key)};
  const Verdicts verdicts = judge(change, arena);
  const char* loss = loss_;
  for (const Route& route : routes_) {
    // A copy that is being replaced needs the changes, and not all its rows once more.
    if (change.stamp.op == Op::kRead && route.kept->phase == Phase::kOutdated) continue;
    const char* reason = write(route, change, verdicts, common, buffer);
    if (reason != nullptr && route.must_be_exact) loss = reason;
  }
  return loss;
}

bool ChangeRouter::may_have_row(const Route& route, const RowChange& change, const Verdicts& verdicts) const {
  if (change.stamp.op == Op::kInsert) return false;
  if (change.stamp.op == Op::kRead) return route.kept->phase != Phase::kFilling || table_.state.has_postponed_rows;
  return verdicts.before_may_match || route.kept->phase == Phase::kOutdated || table_.state.has_postponed_rows;
}

const char* ChangeRouter::postpone(const Route& route, std::string_view key) {
  if (route.kept->phase != Phase::kFilling || table_.postponed.size() == kMaxPostponedKeys) return kLacksValue;
  table_.postponed.emplace(key);
  table_.state.has_postponed_rows = true;
  return nullptr;
}

const char* ChangeRouter::write(const Route& route, const RowChange& change, const Verdicts& verdicts, Write write,
                                WriteBuffer& buffer) {
  KeptCopy& kept = *route.kept;
  const Layout& layout = kept.copy.layout;
  const std::optional<Row> after =
      change.after ? std::optional(mapped(route.mapping, *change.after, buffer.arena())) : std::nullopt;
  const auto add = [&](Row row, bool removes) {
    write.row = row;
    write.removes = removes;
    buffer.add(table_, kept, write);
    ++write.version;
  };
  const bool puts = after && verdicts.after.matches;
  const bool lacks_value =
      after && (verdicts.after.lacks_value || (puts && !std::ranges::all_of(*after, &Cell::known)));
  const bool is_undecided = !lacks_value && verdicts.after.undecided;

  const bool may_move = !kept.copy.is_identified_by_key();
  if (may_have_row(route, change, verdicts) && (may_move || (!puts && !lacks_value && !is_undecided))) {
    std::optional<Row> old_row = may_move ? std::nullopt : after;
    if (change.before && !old_row) old_row = mapped(route.mapping, *change.before, buffer.arena());
    // If a copied row has other values than the entry, the marks say so, and the table is built again.
    if (change.stamp.op == Op::kRead) old_row = after;
    // The source knows the old row of each row that it has written in the copy under way.
    const bool is_not_copied_yet = kept.phase == Phase::kFilling && change.stamp.copying && version_.has_old_rows;
    if (old_row && is_identified(layout, *old_row)) {
      if (!puts || !is_same_entry(layout, *old_row, *after)) add(*old_row, true);
    } else if (!is_not_copied_yet && route.must_be_exact) {
      return "a change lacks the old value of a column that the target finds the row by";
    }
  }
  if (lacks_value) return route.must_be_exact ? postpone(route, write.key) : nullptr;
  if (route.must_be_exact && !table_.postponed.empty()) {
    if (const auto found = table_.postponed.find(write.key); found != table_.postponed.end())
      table_.postponed.erase(found);
    table_.state.has_postponed_rows = table_.has_unknown_postponed || !table_.postponed.empty();
  }
  if (puts) add(*after, false);
  if (is_undecided && is_identified(layout, *after)) {
    add(*after, true);
    buffer.reject_last(base::fail("`where` has no answer: {}", verdicts.after.undecided->message)
                           .fix("change the rule so that it has")
                           .error());
  }
  return nullptr;
}

}  // namespace sinks::keyed
