#include "connectors/postgres/catalog/column_numbers.h"

#include <algorithm>

namespace connectors::postgres {
namespace {

using Presence = ColumnCandidate::Presence;

constexpr int kImpossible = 1 << 20;

/// One for an unseen name. A column that matches in neither name nor kind of value is not the candidate.
int cost_of(const schemas::Column& column, const ColumnCandidate& candidate) {
  const std::vector<schemas::Column>& known = candidate.known_as;
  if (std::ranges::count(known, column.name, &schemas::Column::name) > 0) return 0;
  if (candidate.is_unaltered) return kImpossible;
  return known.empty() || std::ranges::count(known, column.kind, &schemas::Column::kind) > 0 ? 1 : kImpossible;
}

/// For each suffix of the columns and of the candidates, the ways to match them in order.
class Alignment {
 public:
  Alignment(std::span<const schemas::Column> columns, std::span<const ColumnCandidate> candidates)
      : columns_(columns), candidates_(candidates), cells_((columns.size() + 1) * (candidates.size() + 1)) {
    for (size_t next = candidates.size() + 1; next-- > 0;) {
      at(columns.size(), next) = {0, 1};
      if (next > 0 && candidates[next - 1].presence == Presence::kCertain) break;
    }
    for (size_t column = columns.size(); column-- > 0;) {
      for (size_t next = candidates.size(); next-- > 0;) {
        const Ways taken = taking(column, next);
        const Ways skipped = skipping(column, next);
        at(column, next) = {std::min(taken.cost, skipped.cost), std::min(taken.count + skipped.count, 2)};
      }
    }
  }

  /// Zero, one, or two for more.
  [[nodiscard]] int count() { return at(0, 0).count; }

  /// The cheapest choice with the highest numbers.
  std::vector<int32_t> choose() {
    std::vector<int32_t> numbers;
    for (size_t next = 0; numbers.size() < columns_.size(); ++next) {
      if (taking(numbers.size(), next).cost < skipping(numbers.size(), next).cost)
        numbers.push_back(candidates_[next].number);
    }
    return numbers;
  }

  std::set<int32_t> doubtful() {
    std::set<int32_t> all;
    // The candidates at which some choice arrives with this column.
    std::set<size_t> starts = {0};
    for (size_t column = 0; column < columns_.size(); ++column) {
      std::set<size_t> later;
      for (size_t next = 0; next < candidates_.size(); ++next) {
        if (!starts.contains(next)) continue;
        if (taking(column, next).count > 0) later.insert(next + 1);
        if (skipping(column, next).count > 0) starts.insert(next + 1);
      }
      for (const size_t after : later) {
        if (later.size() > 1) all.insert(candidates_[after - 1].number);
      }
      starts = std::move(later);
    }
    return all;
  }

 private:
  struct Ways {
    int cost = kImpossible;
    int count = 0;
  };

  Ways& at(size_t column, size_t next) { return cells_[column * (candidates_.size() + 1) + next]; }

  Ways taking(size_t column, size_t next) {
    const Ways rest = at(column + 1, next + 1);
    const int cost = rest.count == 0 ? kImpossible : rest.cost + cost_of(columns_[column], candidates_[next]);
    return cost >= kImpossible ? Ways() : Ways{cost, rest.count};
  }

  Ways skipping(size_t column, size_t next) {
    return candidates_[next].presence == Presence::kOptional ? at(column, next + 1) : Ways();
  }

  std::span<const schemas::Column> columns_;
  std::span<const ColumnCandidate> candidates_;
  std::vector<Ways> cells_;
};

}  // namespace

std::vector<ColumnCandidate> column_candidates(const schemas::TableSchema& reached, int32_t settled,
                                               const std::set<int32_t>& hidden, const schemas::TableSchema& catalog,
                                               int32_t numbered) {
  std::vector<ColumnCandidate> candidates;
  for (int32_t number = 1; number <= numbered; ++number) {
    const std::optional<size_t> before = reached.find_number(number);
    const std::optional<size_t> now = catalog.find_number(number);
    if (!before && !now && number <= settled && !hidden.contains(number)) continue;
    ColumnCandidate& candidate = candidates.emplace_back(number, Presence::kOptional);
    if (before) candidate.known_as.push_back(reached.columns[*before]);
    if (now) candidate.known_as.push_back(catalog.columns[*now]);
    if (now && !before && number > settled) candidate.presence = Presence::kAdded;
    if (now && (before || (number <= settled && hidden.contains(number)))) candidate.presence = Presence::kCertain;
  }
  return candidates;
}

std::optional<ColumnNumbers> number_columns(std::span<const schemas::Column> columns,
                                            std::span<const ColumnCandidate> candidates) {
  Alignment alignment(columns, candidates);
  if (alignment.count() == 0) return std::nullopt;
  if (alignment.count() == 1) return ColumnNumbers{alignment.choose(), true};
  // A source mostly runs just behind the catalog, so the later state is the likelier.
  return ColumnNumbers{alignment.choose(), false, alignment.doubtful()};
}

}  // namespace connectors::postgres
