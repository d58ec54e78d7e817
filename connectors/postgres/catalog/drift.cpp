#include "connectors/postgres/catalog/drift.h"

#include <algorithm>
#include <ranges>
#include <span>

#include "base/text/text.h"
#include "schemas/evolution.h"

namespace connectors::postgres {
namespace {

/// The partition that went away, or the highest of its ancestors that did, if that has exact bounds. Otherwise null.
const PartitionFingerprint* removed_with_bounds(const PartitionFingerprint& partition, const Fingerprint& from,
                                                const Fingerprint& to) {
  const PartitionFingerprint* found = nullptr;
  for (const PartitionFingerprint* each = &partition; each != nullptr && to.partition(each->oid) == nullptr;
       each = from.partition(each->parent)) {
    if (each->has_exact_bounds) found = each;
  }
  return found;
}

void find_removed(const PartitionFingerprint& partition, const Fingerprint& from, const Fingerprint& to, Drift& drift) {
  if (!partition.holds_rows()) return;
  const PartitionFingerprint* removed = removed_with_bounds(partition, from, to);
  if (removed == nullptr) {
    return drift.need(Repair::kReplace, "a partition was detached or dropped, and only the database can tell its rows");
  }
  drift.need(Repair::kReshape, "a partition was detached or dropped");
  drift.partitions.removed_oids.insert(partition.oid);
  if (std::ranges::count(drift.partitions.removed, removed->bounds) == 0)
    drift.partitions.removed.push_back(removed->bounds);
}

/// Says whether the rows of any partition were written anew.
bool compare_partitions(const Fingerprint& from, const Fingerprint& to, Drift& drift) {
  std::map<std::string_view, const PartitionFingerprint*> earlier;
  for (const PartitionFingerprint& partition : from.partitions) earlier[partition.oid] = &partition;
  std::set<std::string_view> attached;
  for (const PartitionFingerprint& partition : to.partitions) {
    if (!partition.untouched && !earlier.contains(partition.oid)) attached.insert(partition.oid);
  }
  bool rewritten = false;
  for (const PartitionFingerprint& partition : to.partitions) {
    const auto found = earlier.extract(partition.oid);
    if (found && found.mapped()->attached == partition.attached) {
      rewritten = rewritten || found.mapped()->file != partition.file;
    } else if (found) {
      drift.need(Repair::kReplace, "a partition was detached and attached again");
      drift.stale_rows = drift.missed_changes = true;
    }
  }
  for (const std::string_view oid : attached) {
    drift.need(Repair::kReshape, "a partition was attached");
    drift.partitions.attached_oids.emplace(oid);
  }
  // It may also have been unlogged for a while.
  if (rewritten) drift.need(Repair::kReplace, "a partition was truncated or rewritten");
  drift.stale_rows = drift.stale_rows || rewritten;
  for (const auto& [oid, partition] : earlier) find_removed(*partition, from, to, drift);
  return rewritten;
}

/// What has happened to a table's columns. A change that the catalog shows is named in preference to one that is only
/// possible: a rewrite casts doubt on columns that nobody has touched.
struct ColumnEvents {
  std::vector<std::string> shown;     ///< Each a clause, such as "column n has a new type".
  std::vector<std::string> added;     ///< The columns that may have been given values.
  std::vector<std::string> doubtful;  ///< Those that a rewrite may have converted.

  [[nodiscard]] std::string reason() const {
    std::vector<std::string> clauses = shown;
    if (!added.empty())
      clauses.push_back(fmt::format("column {} may have been added with values", first_few(added, " or ")));
    if (!clauses.empty()) return first_few(clauses, ", and ");
    return fmt::format("it was rewritten, which may have converted column {}", first_few(doubtful, " or "));
  }

  static std::string first_few(std::span<const std::string> items, std::string_view separator) {
    constexpr size_t kMostNamed = 4;
    if (items.size() <= kMostNamed) return base::join(items, separator);
    return fmt::format("{}{}{} more", base::join(items.first(kMostNamed), separator), separator,
                       items.size() - kMostNamed);
  }
};

/// Whether ALTER COLUMN TYPE may have named it. With USING, that changes values even if the type stays as it was.
bool may_be_converted(const ColumnFingerprint& from, const ColumnFingerprint& to) {
  return from.definition != to.definition &&
         std::ranges::find_first_of(from.dependents, to.dependents) == from.dependents.end();
}

/// How many of its labels were renamed. Nothing if its type was altered in another way, or if a label has taken the
/// name of another, so that a value in the stream could be either.
std::optional<int> count_renamed_labels(const ColumnFingerprint& from, const ColumnFingerprint& to) {
  const std::set<std::string_view> present(to.labels.begin(), to.labels.end());
  const auto has_label = [](const ColumnFingerprint& column, const std::string& label) {
    return std::ranges::count(column.enum_labels | std::views::values, label) > 0;
  };
  int renamed = 0;
  for (const std::string& label : from.labels) {
    if (present.contains(label)) continue;
    const std::string oid = label.substr(0, label.find(' '));
    if (!from.enum_labels.contains(oid) || !to.enum_labels.contains(oid) || has_label(from, to.enum_labels.at(oid)) ||
        has_label(to, from.enum_labels.at(oid))) {
      return std::nullopt;
    }
    ++renamed;
  }
  return renamed;
}

/// Compares the columns of two fingerprints of one table.
class ColumnComparison {
 public:
  ColumnComparison(const Fingerprint& from, const Fingerprint& to, bool rewritten, Drift& drift)
      : from_(from), to_(to), rewritten_(rewritten), drift_(drift) {}

  void run() {
    widened_ = std::ranges::any_of(to_.columns, [&](const ColumnFingerprint& column) {
      const ColumnFingerprint* earlier = from_.column(column.number);
      return earlier != nullptr && is_wider_integer(*earlier, column);
    });
    for (const ColumnFingerprint& column : to_.columns) {
      const ColumnFingerprint* earlier = from_.column(column.number);
      const bool stays_excluded = column.rule == kExcludedRule && (earlier == nullptr || earlier->rule == column.rule);
      if (!column.generated && !stays_excluded) earlier != nullptr ? compare(*earlier, column) : add(column);
    }
    for (const ColumnFingerprint& column : from_.columns) {
      if (!rewritten_ || to_.column(column.number) != nullptr) continue;
      // The rewrite may have converted it before it was dropped.
      drift_.need(Repair::kReshape, {});
      drift_.stale_columns.insert(column.number);
    }
    if (repair_ != Repair::kNone) drift_.need(repair_, events_.reason());
  }

 private:
  static bool keeps_text(const ColumnFingerprint& from, const ColumnFingerprint& to) {
    // Money with another number of digits has the same OID.
    return schemas::keeps_text(from.type, from.type.contains("money") || to.type.contains("money") ? 0 : from.type_oid,
                               to.type, to.type_oid);
  }

  static bool is_wider_integer(const ColumnFingerprint& from, const ColumnFingerprint& to) {
    return from.type != to.type && keeps_text(from, to) &&
           (from.type == "smallint" || from.type == "integer" || from.type == "bigint");
  }

  /// Records that the column's values differ from those that events have carried.
  void invalidate(const ColumnFingerprint& column, Repair repair) {
    repair_ = std::max(repair_, column.in_key ? Repair::kReplace : repair);
    drift_.stale_rows = drift_.stale_rows || column.in_key;
    drift_.stale_columns.insert(column.number);
  }

  void note(const ColumnFingerprint& column, std::string_view event) {
    events_.shown.push_back(fmt::format("column {} {}", column.name, event));
  }

  void change(const ColumnFingerprint& column, Repair repair, std::string_view event) {
    note(column, event);
    invalidate(column, repair);
  }

  void doubt(const ColumnFingerprint& from, const ColumnFingerprint& to) {
    // No other wider type needs a rewrite, unless it comes with USING.
    if (is_wider_integer(from, to) || (!widened_ && from.type != to.type)) {
      note(to, fmt::format("was rewritten as a wider type, from {} to {}", from.type, to.type));
    } else {
      events_.doubtful.push_back(to.name);
    }
    if (!widened_) return invalidate(to, Repair::kCompare);
    repair_ = std::max(repair_, Repair::kCompare);
    drift_.presumed_columns.insert(to.number);
  }

  void add(const ColumnFingerprint& column) {
    // A rewrite clears the missing value. An attached partition can bring one of its own.
    const bool is_certain =
        column.has_missing_value ? drift_.partitions.attached_oids.empty() : !rewritten_ && !has_lost_all_partitions();
    if (is_certain) return;
    events_.added.push_back(column.name);
    invalidate(column, Repair::kCompare);
  }

  /// Only partitions with rows keep a missing value.
  [[nodiscard]] bool has_lost_all_partitions() const {
    return !drift_.partitions.removed_oids.empty() &&
           std::ranges::none_of(from_.partitions, [&](const PartitionFingerprint& partition) {
             return partition.holds_rows() && to_.partition(partition.oid) != nullptr;
           });
  }

  void compare(const ColumnFingerprint& from, const ColumnFingerprint& to) {
    const std::optional<int> renamed_labels = count_renamed_labels(from, to);
    const bool labels_are_elsewhere =
        !to.rule.empty() || std::ranges::count(to_.key, to.number) > 0 ||
        std::ranges::count(drift_.partitions.removed | std::views::join, to.number, &schemas::ColumnBounds::number) > 0;
    if (from.rule != to.rule) {
      change(to, Repair::kReplace, "is masked in another way");
      drift_.newly_hidden = drift_.newly_hidden || !to.rule.empty();
    } else if (!keeps_text(from, to)) {
      change(to, Repair::kReplace, fmt::format("has a new type, from {} to {}", from.type, to.type));
    } else if (!renamed_labels || (renamed_labels > 0 && labels_are_elsewhere)) {
      change(to, Repair::kReplace, "is of a type that was altered");
    } else if (from.generated) {
      change(to, Repair::kRefill, "is no longer generated, or is published now");
    } else if (rewritten_ && (from.type != to.type || may_be_converted(from, to))) {
      doubt(from, to);
    } else if (renamed_labels > 1) {
      // One of them may have had the other's name in between.
      note(to, "has had several labels renamed");
      repair_ = std::max(repair_, Repair::kCompare);
    }
  }

  const Fingerprint& from_;
  const Fingerprint& to_;
  const bool rewritten_;
  Drift& drift_;
  Repair repair_ = Repair::kNone;
  ColumnEvents events_;
  bool widened_ = false;  ///< A wider integer accounts for the rewrite. No other wider type needs one.
};

/// Whether the table was published throughout. `membership` ends with the id of the transaction that last altered the
/// publication. Unless something else explains a new id, an operation may have been turned off and on again.
bool stayed_published(const Fingerprint& from, const Fingerprint& to) {
  const auto entry_of = [](const Fingerprint& print) {
    return print.membership.substr(0, print.membership.rfind(' '));
  };
  const bool accounted = !from.publication_settings.empty() && from.publication_settings != to.publication_settings;
  return from.membership == to.membership || (accounted && entry_of(from) == entry_of(to));
}

bool keeps_key(const Fingerprint& from, const Fingerprint& to) {
  if (from.key != to.key || from.key_collations != to.key_collations) return false;
  // Giving one of its columns another type makes the constraint anew.
  return from.key_constraint == to.key_constraint || std::ranges::any_of(to.key, [&](int32_t number) {
           return from.column(number)->type != to.column(number)->type;
         });
}

std::string why_key_differs(const Fingerprint& from, const Fingerprint& to) {
  for (const int32_t number : from.key == to.key ? to.key : std::vector<int32_t>()) {
    const ColumnFingerprint& before = *from.column(number);
    const ColumnFingerprint& after = *to.column(number);
    if (before.type != after.type)
      return fmt::format("column {} has a new type, from {} to {}", after.name, before.type, after.type);
  }
  return "its key changed";
}

}  // namespace

void Drift::need(Repair needed, std::string why) {
  if (needed <= repair) return;
  repair = needed;
  reason = std::move(why);
}

Drift compare(const Fingerprint& from, const Fingerprint& to, bool kept_rows) {
  if (from.oid != to.oid) {
    return {Repair::kReplace, "another table has taken its name", true, {}, !from.always_member || !to.always_member};
  }
  Drift drift;
  if (!stayed_published(from, to)) {
    drift = {Repair::kReplace, "it was out of the publication for a while", true, {}, true};
  } else if (!keeps_key(from, to)) {
    drift = {Repair::kReplace, why_key_differs(from, to), true};
  }
  const bool rewritten = compare_partitions(from, to, drift) || (from.storage != to.storage && !kept_rows);
  ColumnComparison(from, to, rewritten, drift).run();
  return drift;
}

bool merge_partition_changes(PartitionChanges& pending, const PartitionChanges& news, const Fingerprint& now) {
  pending.removed.insert(pending.removed.end(), news.removed.begin(), news.removed.end());
  pending.removed_oids.insert(news.removed_oids.begin(), news.removed_oids.end());
  pending.attached_oids.insert(news.attached_oids.begin(), news.attached_oids.end());
  for (const schemas::PartitionBounds& bounds : pending.removed) {
    for (const PartitionFingerprint& partition : now.partitions) {
      if (!schemas::may_overlap(bounds, partition.bounds)) continue;
      // The row store could not tell the rows of the one from those of the other.
      if (pending.attached_oids.contains(partition.oid) && partition.holds_rows()) return false;
      if (partition.holds_rows() && std::ranges::count(pending.covered, bounds) == 0) pending.covered.push_back(bounds);
    }
  }
  // Rows without a key can only be copied all at once.
  return !now.key.empty() || !pending.needs_rows();
}

std::map<std::string, std::string> follow_renames(const std::map<std::string, std::string>& renamed,
                                                  const Fingerprint& from, const Fingerprint& to) {
  std::map<std::string, std::string> next = renamed;
  for (const ColumnFingerprint& column : from.columns) next[column.name] = column.name;
  for (auto& [earlier, present] : next) {
    const ColumnFingerprint* before = from.column(present);
    const ColumnFingerprint* after = before == nullptr ? to.column(present) : to.column(before->number);
    present = after == nullptr ? "" : after->name;
  }
  std::erase_if(next, [&](const auto& name) { return name.second.empty() || to.column(name.first) != nullptr; });
  return next;
}

}  // namespace connectors::postgres
