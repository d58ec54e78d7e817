#include "sinks/postgres/table_sql.h"

#include <algorithm>
#include <array>

#include "base/postgres.h"
#include "base/text.h"
#include "schemas/sql.h"

namespace sinks::postgres {
namespace {

using base::pg::quote_name;
using base::pg::quote_text;
using schemas::GeneratedColumn;
using schemas::TableSchema;
using schemas::UserType;

std::string definition(const schemas::Column& column) { return quote_name(column.name) + " " + column.type; }

std::string definition(const GeneratedColumn& column) {
  return fmt::format("{} {} generated always as ({}) stored", quote_name(column.name), column.type, column.expression);
}

std::string primary_key_clause(const TableSchema& table) {
  return fmt::format("primary key ({})", schemas::column_list(table, table.key));
}

bool has_generated(const TableSchema& table, const GeneratedColumn& column) {
  return std::ranges::any_of(table.generated,
                             [&](const GeneratedColumn& own) { return definition(own) == definition(column); });
}

std::vector<std::string> add_labels_sql(const UserType& type, const std::vector<std::string>& present) {
  std::vector<std::string> statements;
  const std::vector<std::string>& labels = type.parts;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (std::ranges::count(present, labels[i]) > 0) continue;
    const std::string place = i > 0             ? "after " + quote_text(labels[i - 1])
                              : present.empty() ? ""
                                                : "before " + quote_text(present[0]);
    statements.push_back(fmt::format("alter type {} add value if not exists {} {}", quote_name(type.schema, type.name),
                                     quote_text(labels[i]), place));
  }
  return statements;
}

}  // namespace

std::string create_table_sql(const TableSchema& table) {
  std::vector<std::string> parts;
  for (size_t place = 0; place <= table.columns.size(); ++place) {
    for (const GeneratedColumn& column : table.generated) {
      if (column.place == place) parts.push_back(definition(column));
    }
    if (place < table.columns.size()) parts.push_back(definition(table.columns[place]));
  }
  if (!table.keyless()) parts.push_back(primary_key_clause(table));
  return fmt::format("create table {} ({})", schemas::quoted_table(table.name), base::join(parts, ", "));
}

std::string add_column_sql(const TableSchema& table, const schemas::Column& column) {
  return fmt::format("alter table {} add column if not exists {}", schemas::quoted_table(table.name),
                     definition(column));
}

std::vector<std::string> alter_table_sql(const TableSchema& from, const TableSchema& to,
                                         const std::string& primary_key) {
  std::vector<std::string> statements;
  const std::string name = schemas::quoted_table(to.name);
  const auto alter = [&](const std::string& action) {
    statements.push_back(fmt::format("alter table {} {}", name, action));
  };
  const bool afresh = !schemas::keeps_rows(from, to);
  const bool new_key = afresh && primary_key_clause(from) != primary_key_clause(to);
  if (afresh) statements.push_back("delete from " + name);
  if (new_key && !primary_key.empty()) alter("drop constraint " + quote_name(primary_key));
  for (const GeneratedColumn& column : from.generated) {
    if (afresh || !has_generated(to, column)) alter("drop column if exists " + quote_name(column.name));
  }
  for (const schemas::Column& old : from.columns) {
    const std::optional<size_t> kept = to.find_column(old.name);
    if (!kept) {
      alter("drop column if exists " + quote_name(old.name));
      continue;
    }
    if (new_key && std::ranges::count(from.key, *from.find_column(old.name)) > 0) {
      alter(fmt::format("alter column {} drop not null", quote_name(old.name)));
    }
    if (to.columns[*kept].type != old.type) {
      alter(fmt::format("alter column {} type {} using null", quote_name(old.name), to.columns[*kept].type));
    }
  }
  for (const schemas::Column& column : to.columns) {
    if (!from.find_column(column.name)) statements.push_back(add_column_sql(to, column));
  }
  for (const GeneratedColumn& column : to.generated) {
    if (afresh || !has_generated(from, column)) alter("add column if not exists " + definition(column));
  }
  if (new_key && !to.keyless()) alter("add " + primary_key_clause(to));
  return statements;
}

std::string create_type_sql(const UserType& type) {
  const std::string name = quote_name(type.schema, type.name);
  const std::string first = type.parts.empty() ? "" : type.parts[0];
  std::vector<std::string> items;
  switch (type.kind) {
    case UserType::Kind::kEnum:
      std::ranges::transform(type.parts, std::back_inserter(items), quote_text);
      return fmt::format("create type {} as enum ({})", name, base::join(items, ", "));
    case UserType::Kind::kComposite:
      for (size_t i = 0; i + 1 < type.parts.size(); i += 2)
        items.push_back(quote_name(type.parts[i]) + " " + type.parts[i + 1]);
      return fmt::format("create type {} as ({})", name, base::join(items, ", "));
    case UserType::Kind::kDomain:
      return fmt::format("create domain {} as {}", name, first);
    case UserType::Kind::kRange:
      return fmt::format("create type {} as range (subtype = {})", name, first);
    case UserType::Kind::kExtension:
      break;
  }
  return fmt::format("create extension {} schema {} cascade", quote_name(first), quote_name(type.schema));
}

base::Result<std::vector<std::string>> extend_type_sql(const UserType& type, const std::vector<std::string>& present) {
  std::vector<std::string> statements;
  if (type.kind == UserType::Kind::kExtension) return statements;
  if (type.kind == UserType::Kind::kEnum) return add_labels_sql(type, present);
  const bool composite = type.kind == UserType::Kind::kComposite;
  bool fits = composite || present.size() == 1;
  // A composite's values go by position, so only the types of its fields matter.
  for (size_t i = composite ? 1 : 0; i < type.parts.size(); i += 2) {
    if (i < present.size()) {
      fits = fits && can_hold(present[i], type.parts[i]);
    } else if (composite) {
      statements.push_back(fmt::format("alter type {} add attribute {} {}", quote_name(type.schema, type.name),
                                       quote_name(type.parts[i - 1]), type.parts[i]));
    }
  }
  if (fits) return statements;
  return base::fail("it is ({}), and the source's is ({})", base::join(present, " "), base::join(type.parts, " "))
      .fix("change it in the target as it was changed at the source");
}

bool can_hold(std::string_view target, std::string_view source) {
  if (target == source) return true;
  if (source.starts_with("character varying") && !source.ends_with("]"))
    return target == "text" || target == "character varying";
  if (source.starts_with("numeric(") && !source.ends_with("]")) return target == "numeric";
  constexpr std::array<std::string_view, 3> kIntegers = {"smallint", "integer", "bigint"};
  const auto* wide = std::ranges::find(kIntegers, target);
  return wide != kIntegers.end() && std::ranges::find(kIntegers, source) < wide;
}

}  // namespace sinks::postgres
