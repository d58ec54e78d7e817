#include "connectors/postgres/catalog/name_history.h"

#include <algorithm>
#include <ranges>

#include "base/text/spelling.h"
#include "base/text/text.h"
#include "connectors/postgres/catalog/shadow_tables.h"

namespace connectors::postgres {
namespace {

using base::Json;
using schemas::TableName;

/// One of a source's rules that hide data.
struct HidingRule {
  std::string setting;
  std::string pattern;

  [[nodiscard]] bool is_for_tables() const { return setting == "exclude_tables"; }
  [[nodiscard]] std::string key() const { return (is_for_tables() ? "table " : "column ") + pattern; }
};

std::vector<HidingRule> hiding_rules(const SourceSpec& spec) {
  std::vector<HidingRule> rules;
  rules.reserve(spec.exclude_tables.size() + spec.column_rules.size());
  for (const std::string& pattern : spec.exclude_tables) rules.push_back({"exclude_tables", pattern});
  for (const ColumnRule& rule : spec.column_rules)
    rules.push_back({rule.action == ColumnRule::Action::kExclude ? "exclude_columns" : "mask_columns", rule.pattern});
  return rules;
}

bool covers_column(const std::string& pattern, const std::set<TableName>& tables, const std::set<std::string>& names) {
  return std::ranges::any_of(tables, [&](const TableName& table) {
    return std::ranges::any_of(
        names, [&](const std::string& name) { return base::matches_glob(pattern, table.text() + "." + name); });
  });
}

const ColumnRule* first_rule(const SourceSpec& spec, const std::set<TableName>& tables,
                             const std::set<std::string>& names) {
  const auto found = std::ranges::find_if(
      spec.column_rules, [&](const ColumnRule& rule) { return covers_column(rule.pattern, tables, names); });
  return found == spec.column_rules.end() ? nullptr : &*found;
}

bool excludes_any(const SourceSpec& spec, const std::set<TableName>& names) {
  return std::ranges::any_of(names, [&](const TableName& name) { return spec.excludes(name); });
}

Json name_json(const TableName& name) { return Json::array({name.schema, name.table}); }

TableName name_in(const Json& json) {
  std::vector<std::string> parts = json.texts();
  parts.resize(2);
  return {parts[0], parts[1]};
}

}  // namespace

const NameHistory::Entry& NameHistory::entry_of(Oid table) const {
  static const Entry kUnknown;
  const auto found = entries_.find(table);
  return found == entries_.end() ? kUnknown : found->second;
}

void NameHistory::observe(const CatalogNames& catalog, const SourceSpec& spec) {
  if (database_ == catalog.database) {
    observe_copies(catalog, spec);
  } else if (!database_.empty()) {
    move_to(catalog);
  }
  newest_omitted_ = 0;
  database_ = catalog.database;
  extension_schemas_ = catalog.extension_schemas;
  std::map<Oid, const CatalogNames::Table*> present;
  std::set<TableName> taken;
  for (const CatalogNames::Table& table : catalog.tables) taken.insert(table.name);
  for (const CatalogNames::Table& table : catalog.tables) {
    present[table.oid] = &table;
    Entry& entry = entries_[table.oid];
    entry.dropped_at = {};
    if (entry.present_name != TableName()) entry.former.insert(entry.present_name);
    std::erase_if(entry.former, [&](const TableName& name) { return table.is_partition || taken.contains(name); });
    entry.present_name = table.is_partition ? TableName() : table.name;
    if (!table.is_partition) entry.names.insert(table.name);
  }
  std::multimap<size_t, const CatalogNames::Table*> parents_first;
  for (const CatalogNames::Table& table : catalog.tables) {
    Entry& entry = entries_.at(table.oid);
    std::set<TableName> ancestors;
    for (std::vector<Oid> pending = table.parents; !pending.empty();) {
      const auto parent = present.find(pending.back());
      pending.pop_back();
      if (parent == present.end() || !ancestors.insert(parent->second->name).second) continue;
      entry.names.insert(entries_.at(parent->first).names.begin(), entries_.at(parent->first).names.end());
      pending.insert(pending.end(), parent->second->parents.begin(), parent->second->parents.end());
    }
    entry.ancestors = {ancestors.begin(), ancestors.end()};
    parents_first.emplace(ancestors.size(), &table);
  }
  for (const auto& [depth, table] : parents_first) observe_columns(*table, spec);
  for (auto& [oid, entry] : entries_) {
    if (!present.contains(oid) && entry.dropped_at == schemas::Lsn()) entry.dropped_at = catalog.lsn;
  }
  observe_matches(catalog, spec);
}

void NameHistory::observe_copies(const CatalogNames& catalog, const SourceSpec& spec) {
  if (spec.exclude_tables.empty() && spec.column_rules.empty()) return;
  std::vector<const CatalogNames::Table*> earlier;
  std::vector<const CatalogNames::Table*> added;
  for (const CatalogNames::Table& table : catalog.tables) {
    if (!table.is_partition) (knows(table.oid) || table.oid <= newest_omitted_ ? earlier : added).push_back(&table);
  }
  const auto is_covered = [&](const CatalogNames::Table* table) {
    return !entry_of(table->oid).hidden_columns.empty() || excludes_any(spec, entry_of(table->oid).names);
  };
  for (const CatalogNames::Table* table : added) {
    const std::vector<const CatalogNames::Table*> originals = likely_originals(*table, earlier);
    if (!table->parents.empty() || !std::ranges::all_of(originals, is_covered)) continue;
    for (const CatalogNames::Table* original : originals) {
      const std::set<TableName>& names = entry_of(original->oid).names;
      entries_[table->oid].names.insert(names.begin(), names.end());
      inherit_columns(*table, original->oid);
    }
  }
}

void NameHistory::inherit_columns(const CatalogNames::Table& table, Oid from) {
  // A column that has any name of a hidden column of `from` gets all of that column's names.
  for (const std::set<std::string>& names : hidden_columns(from)) {
    for (const auto& [number, name] : table.columns) {
      if (names.contains(name)) entries_.at(table.oid).hidden_columns[number].insert(names.begin(), names.end());
    }
  }
}

void NameHistory::observe_columns(const CatalogNames::Table& table, const SourceSpec& spec) {
  Entry& entry = entries_.at(table.oid);
  for (const Oid parent : table.parents) inherit_columns(table, parent);
  for (const auto& [number, name] : table.columns) entry.hidden_columns[number].insert(name);
  std::erase_if(entry.hidden_columns,
                [&](const auto& column) { return first_rule(spec, entry.names, column.second) == nullptr; });
}

void NameHistory::observe_matches(const CatalogNames& catalog, const SourceSpec& spec) {
  const std::vector<HidingRule> rules = hiding_rules(spec);
  matching_.clear();
  hidden_types_.clear();
  table_names_.clear();
  column_names_.clear();
  for (const CatalogNames::Table& table : catalog.tables) {
    const Entry& entry = entries_.at(table.oid);
    if (!entry.hidden_columns.empty() || excludes_any(spec, entry.names)) hidden_types_.insert(table.name);
    if (table.is_partition) continue;
    table_names_.push_back(table.name.text());
    for (const TableName& name : entry.former) table_names_.push_back(name.text());
    for (const auto& [number, name] : table.columns) column_names_.push_back(table.name.text() + "." + name);
    for (const HidingRule& rule : rules) {
      const auto has_its_name = [&](const TableName& name) { return base::matches_glob(rule.pattern, name.text()); };
      const auto is_its_column = [&](const auto& column) {
        return table.columns.contains(column.first) && covers_column(rule.pattern, entry.names, column.second);
      };
      if (rule.is_for_tables() ? std::ranges::any_of(entry.names, has_its_name)
                               : std::ranges::any_of(entry.hidden_columns, is_its_column)) {
        matching_.insert(rule.key());
      }
    }
  }
  std::erase_if(matched_,
                [&](const std::string& key) { return std::ranges::count(rules, key, &HidingRule::key) == 0; });
  matched_.insert(matching_.begin(), matching_.end());
}

void NameHistory::move_to(const CatalogNames& catalog) {
  std::map<TableName, Entry> by_name;
  for (auto& [oid, entry] : std::exchange(entries_, {})) {
    if (entry.dropped_at == schemas::Lsn()) by_name[entry.present_name] = entry;
  }
  for (const CatalogNames::Table& table : catalog.tables) {
    const auto earlier = by_name.find(table.name);
    if (earlier == by_name.end()) continue;
    Entry& entry = entries_[table.oid] = {.names = earlier->second.names, .former = earlier->second.former};
    for (const auto& [old_number, names] : earlier->second.hidden_columns) {
      for (const auto& [number, name] : table.columns) {
        if (names.contains(name)) entry.hidden_columns[number] = names;
      }
    }
  }
}

void NameHistory::recall(Oid table, const TableName& name, int32_t number, const std::string& column) {
  entries_[table].names.insert(name);
  if (number != 0) entries_[table].hidden_columns[number].insert(column);
}

void NameHistory::hide_like(Oid table, int32_t number, const std::string& column, const std::string& like) {
  std::set<std::string> all = {column, like};
  for (std::set<std::string>& names : hidden_columns(table)) {
    if (names.contains(like)) all.merge(names);
  }
  entries_[table].hidden_columns[number] = std::move(all);
}

void NameHistory::forget_dropped(schemas::Lsn reached) {
  std::erase_if(entries_, [&](const auto& entry) {
    return entry.second.dropped_at != schemas::Lsn() && entry.second.dropped_at < reached;
  });
}

bool NameHistory::selects(Oid table, const TableName& name, const SourceSpec& spec) const {
  const Entry& entry = entry_of(table);
  // A partition is sent under its own name if the publication does not have publish_via_partition_root.
  const bool is_partition = knows(table) && entry.present_name == TableName() && !entry.names.contains(name);
  std::vector<TableName> others = entry.ancestors;
  others.insert(others.end(), entry.former.begin(), entry.former.end());
  // The stream may not have reached the rename after which the settings name it.
  if (entry.present_name != TableName()) others.push_back(entry.present_name);
  if (is_partition || !spec.selects(name, others)) return false;
  // An extension's work table, such as pg_repack's, can hold whole rows of any other.
  const auto is_users = [&](const TableName& each) { return !extension_schemas_.contains(each.schema); };
  const auto names_it = [&](const std::string& pattern) {
    return pattern.starts_with(name.schema + ".") && base::matches_glob(pattern, name.text());
  };
  return is_users(name) || std::ranges::any_of(entry.ancestors, is_users) || std::ranges::any_of(spec.tables, names_it);
}

std::optional<TableName> NameHistory::excluded_as(Oid table, const TableName& name, const SourceSpec& spec) const {
  if (std::ranges::count(spec.tables, name.text()) > 0) return std::nullopt;
  const std::set<TableName>& names = entry_of(table).names;
  const auto found = std::ranges::find_if(names, [&](const TableName& each) { return spec.excludes(each); });
  return found == names.end() ? std::nullopt : std::optional(*found);
}

ColumnRules NameHistory::rules_for(Oid table, const TableName& name, std::span<const std::string> columns,
                                   const SourceSpec& spec) const {
  ColumnRules rules;
  if (spec.column_rules.empty()) return rules;
  const Entry& entry = entry_of(table);
  std::set<TableName> tables = entry.names;
  tables.insert(name);
  for (const std::string& column : columns) {
    std::set<std::string> names = {column};
    for (const auto& [number, earlier] : entry.hidden_columns) {
      if (earlier.contains(column)) names.insert(earlier.begin(), earlier.end());
    }
    if (const ColumnRule* rule = first_rule(spec, tables, names)) rules[column] = *rule;
  }
  return rules;
}

std::vector<std::set<std::string>> NameHistory::hidden_columns(Oid table) const {
  std::vector<std::set<std::string>> all;
  for (const auto& [number, names] : entry_of(table).hidden_columns) all.push_back(names);
  return all;
}

std::set<int32_t> NameHistory::hidden_numbers(Oid table) const {
  const auto numbers = std::views::keys(entry_of(table).hidden_columns);
  return {numbers.begin(), numbers.end()};
}

void NameHistory::describe(Oid table, schemas::TableSchema& schema) const {
  const Entry& entry = entry_of(table);
  schema.ancestors = entry.ancestors;
  schema.aliases = {entry.names.begin(), entry.names.end()};
  std::erase(schema.aliases, schema.name);
  schema.former_names = {entry.former.begin(), entry.former.end()};
  std::erase(schema.former_names, schema.name);
}

std::vector<base::Error> NameHistory::unmatched_rules(const SourceSpec& spec) const {
  std::vector<base::Error> errors;
  for (const HidingRule& rule : hiding_rules(spec)) {
    if (matched_.contains(rule.key()) || std::ranges::count(spec.allow_unmatched, rule.pattern) > 0) continue;
    const auto nearest = base::near_miss(rule.pattern, rule.is_for_tables() ? table_names_ : column_names_);
    errors.push_back(
        base::fail("{} has '{}', which matches no {}", rule.setting, rule.pattern,
                   rule.is_for_tables() ? "table (a partition goes with its table)" : "column")
            .fix("check the spelling{}. If it is for what does not exist yet, list it in allow_unmatched too",
                 nearest ? "; the nearest is " + *nearest : "")
            .error());
  }
  return errors;
}

std::vector<base::Error> NameHistory::lapsed_rules(const SourceSpec& spec) const {
  std::vector<base::Error> warnings;
  for (const HidingRule& rule : hiding_rules(spec)) {
    if (!matched_.contains(rule.key()) || matching_.contains(rule.key()) ||
        std::ranges::count(spec.allow_unmatched, rule.pattern) > 0) {
      continue;
    }
    warnings.push_back(base::fail("{} has '{}', and what that matched has been dropped", rule.setting, rule.pattern)
                           .fix("remove it, unless that may come back")
                           .error());
  }
  return warnings;
}

Json NameHistory::to_json(const SourceSpec* hidden_by) const {
  // The partitions of a table mostly have equal entries, which are written once.
  std::map<std::string, Json> groups;
  Oid newest_omitted = newest_omitted_;
  for (const auto& [oid, entry] : entries_) {
    if (hidden_by != nullptr && entry.hidden_columns.empty() && entry.former.empty() &&
        !excludes_any(*hidden_by, entry.names)) {
      newest_omitted = oid;
      continue;
    }
    Json json = Json::object();
    if (entry.present_name != TableName()) json.set("name", name_json(entry.present_name));
    Json others = Json::array();
    for (const TableName& name : entry.names) {
      if (name != entry.present_name) others.push(name_json(name));
    }
    if (!others.items().empty()) json.set("others", std::move(others));
    Json former = Json::array();
    for (const TableName& name : entry.former) former.push(name_json(name));
    if (!entry.former.empty()) json.set("former", std::move(former));
    Json columns = Json::object();
    for (const auto& [number, names] : entry.hidden_columns) columns.set(std::to_string(number), Json::array_of(names));
    if (!entry.hidden_columns.empty()) json.set("columns", std::move(columns));
    if (entry.dropped_at != schemas::Lsn()) json.set("dropped_at", schemas::lsn_text(entry.dropped_at));
    groups.try_emplace(json.dump(), Json::array({json})).first->second.push(oid);
  }
  Json tables = Json::array();
  for (auto& [text, group] : groups) tables.push(std::move(group));
  return Json::object({{"database", database_},
                       {"matched", Json::array_of(matched_)},
                       {"tables", tables},
                       {"newest_omitted", groups.empty() ? 0 : newest_omitted}});
}

NameHistory NameHistory::from_json(const Json& json) {
  NameHistory history;
  history.database_ = json["database"].text();
  history.newest_omitted_ = static_cast<Oid>(json["newest_omitted"].integer());
  for (const Json& key : json["matched"].items()) history.matched_.insert(key.text());
  for (const Json& group : json["tables"].items()) {
    if (group.items().empty()) continue;
    const Json& shared = group.items().front();
    Entry entry{.present_name = name_in(shared["name"]),
                .dropped_at = schemas::parse_lsn(shared["dropped_at"].text()).value_or(schemas::Lsn())};
    if (shared.has("name")) entry.names.insert(entry.present_name);
    for (const Json& name : shared["others"].items()) entry.names.insert(name_in(name));
    for (const Json& name : shared["former"].items()) entry.former.insert(name_in(name));
    for (const std::string& number : shared["columns"].keys()) {
      const std::vector<std::string> names = shared["columns"][number].texts();
      entry.hidden_columns[base::parse_number<int32_t>(number).value_or(0)] = {names.begin(), names.end()};
    }
    for (size_t at = 1; at < group.items().size(); ++at)
      history.entries_[static_cast<Oid>(group.items()[at].integer())] = entry;
  }
  return history;
}

}  // namespace connectors::postgres
