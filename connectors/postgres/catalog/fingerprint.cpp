#include "connectors/postgres/catalog/fingerprint.h"

#include <algorithm>
#include <map>
#include <set>

namespace connectors::postgres {
namespace {

using base::Json;

bool has_all(const std::vector<std::string>& whole, const std::vector<std::string>& part) {
  const std::set<std::string_view> present(whole.begin(), whole.end());
  return std::ranges::all_of(part, [&](const std::string& item) { return present.contains(item); });
}

/// Says whether the rows of any partition were written anew.
bool compare_partitions(const Fingerprint& from, const Fingerprint& to, Drift& drift) {
  std::map<std::string_view, const PartitionFingerprint*> earlier;
  for (const PartitionFingerprint& partition : from.partitions) earlier[partition.oid] = &partition;
  bool rewritten = false;
  for (const PartitionFingerprint& partition : to.partitions) {
    const auto found = earlier.extract(partition.oid);
    if (found && found.mapped()->attached == partition.attached) {
      rewritten = rewritten || found.mapped()->file != partition.file;
    } else if (found || !partition.untouched) {
      drift.need(Repair::kReplace, "a partition was attached");
      drift.stale_rows = true;
      drift.missed_changes = drift.missed_changes || !found.empty();
    }
  }
  // It may also have been unlogged for a while.
  if (rewritten) drift.need(Repair::kReplace, "a partition was truncated or rewritten");
  drift.stale_rows = drift.stale_rows || rewritten;
  if (!earlier.empty()) drift.need(Repair::kReplace, "a partition was detached or dropped");
  return rewritten;
}

/// Records that the column's values differ from those that events have carried.
void invalidate_column(const ColumnFingerprint& column, Repair repair, std::string_view event, Drift& drift) {
  drift.need(column.in_key ? Repair::kReplace : repair, fmt::format("column {} {}", column.name, event));
  drift.stale_rows = drift.stale_rows || column.in_key;
  drift.stale_columns.push_back(column.name);
}

/// Whether ALTER COLUMN TYPE may have named it. With USING, that changes values even if the type stays as it was.
bool may_be_converted(const ColumnFingerprint& from, const ColumnFingerprint& to) {
  return from.definition != to.definition &&
         std::ranges::find_first_of(from.dependents, to.dependents) == from.dependents.end();
}

void compare_column(const ColumnFingerprint& from, const ColumnFingerprint& to, bool rewritten, Drift& drift) {
  if (from.rule != to.rule) {
    invalidate_column(to, Repair::kReplace, "is masked in another way", drift);
    drift.newly_hidden = drift.newly_hidden || !to.rule.empty();
  } else if (from.type != to.type) {
    invalidate_column(to, Repair::kReplace, "has a new type", drift);
  } else if (!has_all(to.labels, from.labels)) {
    invalidate_column(to, Repair::kReplace, "is of a type that was altered", drift);
  } else if (from.name != to.name) {
    invalidate_column(to, Repair::kRefill, "was renamed", drift);
  } else if (from.generated) {
    invalidate_column(to, Repair::kRefill, "is no longer generated", drift);
  } else if (rewritten && from.has_missing_value && from.definition != to.definition) {
    // A rewrite clears the column's missing value from the catalog, and the row store's older rows still need it.
    invalidate_column(to, Repair::kRefill, "was rewritten", drift);
  } else if (rewritten && may_be_converted(from, to)) {
    invalidate_column(to, Repair::kRefill, "may have been rewritten", drift);
  }
}

/// Whether the table was published throughout. `membership` ends with the id of the transaction that last altered the
/// publication. Unless something else explains a new id, an operation may have been turned off and on again.
bool stayed_published(const Fingerprint& from, const Fingerprint& to) {
  const auto entry_of = [](const Fingerprint& print) {
    return print.membership.substr(0, print.membership.rfind(' '));
  };
  const bool accounted = !from.publication_settings.empty() && from.publication_settings != to.publication_settings;
  return from.membership == to.membership || (accounted && entry_of(from) == entry_of(to));
}

Json encode_column(const ColumnFingerprint& column) {
  const std::string flags =
      fmt::format("{}{}{}", column.in_key ? "K" : "", column.generated ? "G" : "", column.has_missing_value ? "F" : "");
  return Json::array({column.number, column.name, column.type, column.definition, column.rule, flags,
                      Json::array_of(column.labels), Json::array_of(column.dependents)});
}

ColumnFingerprint decode_column(std::vector<Json> parts) {
  parts.resize(8);
  const std::string& flags = parts[5].text();
  return {static_cast<int32_t>(parts[0].integer()),
          parts[1].text(),
          parts[2].text(),
          parts[3].text(),
          parts[4].text(),
          parts[6].texts(),
          flags.contains('K'),
          flags.contains('G'),
          flags.contains('F'),
          parts[7].texts()};
}

}  // namespace

const ColumnFingerprint* Fingerprint::column(int32_t number) const {
  const auto found = std::ranges::find(columns, number, &ColumnFingerprint::number);
  return found == columns.end() ? nullptr : &*found;
}

const ColumnFingerprint* Fingerprint::column(std::string_view name) const {
  const auto found = std::ranges::find(columns, name, &ColumnFingerprint::name);
  return found == columns.end() ? nullptr : &*found;
}

Json Fingerprint::to_json() const {
  Json column_list = Json::array();
  for (const ColumnFingerprint& each : columns) column_list.push(encode_column(each));
  Json partition_list = Json::array();
  for (const PartitionFingerprint& each : partitions)
    partition_list.push(Json::array({each.oid, each.file, each.attached, each.untouched}));
  return Json::object({{"oid", oid},
                       {"membership", membership},
                       {"always_member", always_member},
                       {"key", key},
                       {"storage", storage},
                       {"numbered", numbered},
                       {"columns", column_list},
                       {"partitions", partition_list},
                       {"publication_settings", publication_settings}});
}

Fingerprint Fingerprint::from_json(const Json& json) {
  Fingerprint print{static_cast<uint32_t>(json["oid"].integer()),
                    json["membership"].text(),
                    json["always_member"].boolean(),
                    json["key"].text(),
                    json["storage"].text(),
                    static_cast<int32_t>(json["numbered"].integer())};
  print.publication_settings = json["publication_settings"].text();
  for (const Json& each : json["columns"].items()) print.columns.push_back(decode_column(each.items()));
  for (const Json& each : json["partitions"].items()) {
    std::vector<Json> parts = each.items();
    parts.resize(4);
    print.partitions.push_back({parts[0].text(), parts[1].text(), parts[2].text(), parts[3].boolean()});
  }
  return print;
}

void Drift::need(Repair needed, std::string why) {
  if (needed <= repair) return;
  repair = needed;
  reason = std::move(why);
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

bool has_unseen_columns(const Fingerprint& from, const Fingerprint& to) {
  const auto is_new = [&](const ColumnFingerprint& column) { return column.number > from.numbered; };
  return from.oid == to.oid && std::ranges::count_if(to.columns, is_new) != to.numbered - from.numbered;
}

Drift compare(const Fingerprint& from, const Fingerprint& to, const std::set<std::string>& dropped) {
  if (from.oid != to.oid) {
    return {Repair::kReplace, "another table has taken its name", true, {}, !from.always_member || !to.always_member};
  }
  Drift drift;
  if (!stayed_published(from, to)) {
    drift = {Repair::kReplace, "it was out of the publication for a while", true, {}, true};
  } else if (from.key != to.key) {
    drift = {Repair::kReplace, "its key changed", true};
  }
  const bool rewritten = compare_partitions(from, to, drift) || from.storage != to.storage;
  const bool any_name_is_used = dropped.contains(kAnyName) || has_unseen_columns(from, to);
  for (const ColumnFingerprint& column : to.columns) {
    const ColumnFingerprint* earlier = from.column(column.number);
    const bool stays_excluded = column.rule == kExcludedRule && (earlier == nullptr || earlier->rule == column.rule);
    if (column.generated || stays_excluded) continue;
    if (earlier != nullptr) {
      compare_column(*earlier, column, rewritten, drift);
    } else if (any_name_is_used || dropped.contains(column.name) || from.column(column.name) != nullptr) {
      invalidate_column(column, Repair::kRefill, "may have the name of one that was dropped", drift);
    } else if (rewritten || (column.has_missing_value && !to.partitions.empty())) {
      invalidate_column(column, Repair::kRefill, "was added with values", drift);
    } else if (column.has_missing_value) {
      drift.need(Repair::kRefill, fmt::format("column {} was added with a default", column.name));
    }
  }
  return drift;
}

}  // namespace connectors::postgres
