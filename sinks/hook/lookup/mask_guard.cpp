#include "sinks/hook/lookup/mask_guard.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/text/text.h"
#include "sinks/hook/lookup/query_tree.h"

namespace sinks::hook {
namespace {

using base::Result;
using base::pg::Connection;
using base::pg::Rows;

/// Each of the relations in $1, with itself and with each of its partitions and children.
constexpr std::string_view kFamilies = R"(
  with recursive family(root, member) as (
    select oid, oid from unnest($1::oid[]) oid
    union select root, inhrelid from family join pg_inherits on inhparent = member))";

// pg_statistic and pg_statistic_ext_data hold samples of any table's values.
constexpr std::string_view kMembersQuery = R"(
  select root, member, nspname || '.' || relname, relkind in ('f', 't') or member in (2619, 3429),
    (select ev_action::text from pg_rewrite where ev_class = member and ev_type = '1'),
    (select json_agg(json_build_array(attnum, attname, case when attgenerated <> '' then adbin::text end))
     from pg_attribute left join pg_attrdef on adrelid = attrelid and adnum = attnum
     where attrelid = member and attnum > 0 and not attisdropped)
  from family join pg_class c on c.oid = member join pg_namespace n on n.oid = relnamespace
  order by root = member desc)";

// A new function or table can take the place of one that the query names, which makes the latter invisible.
constexpr std::string_view kFingerprintQuery = R"(
  select concat(current_setting('search_path'), ' ', (select sum(xmin::text::bigint) from pg_proc where oid >= 16384), ' ',
    sum(hashtextextended(concat_ws(' ', root, member, nspname, relname, pg_table_is_visible(member),
      (select string_agg(xmin::text, ' ' order by oid) from pg_rewrite where ev_class = member),
      (select string_agg(attnum || ' ' || attname, ' ' order by attnum) from pg_attribute
       where (root = member or not relispartition) and attrelid = member and attnum > 0)), 0)))
  from family join pg_class c on c.oid = member join pg_namespace n on n.oid = relnamespace)";

// Those built in that run SQL or read files, and all others but the immutable ones of extensions in C.
constexpr const char* kOpaqueFunctionQuery = R"(
  select proname from pg_proc p join pg_language l on l.oid = prolang
  where p.oid = any($1::oid[]) and case when p.oid < 16384
    then proname ~ '_to_xml|^ts_(stat|rewrite)$|^pg_read_|^lo_import|^pg_logical_slot_|^pg_stat_get_(backend_)?activity$'
    else lanname not in ('c', 'internal') or provolatile <> 'i' or prokind = 'a' end)";

/// A relation that the query names, or a partition or child of one.
struct FamilyMember {
  uint32_t root = 0;
  uint32_t oid = 0;
  std::string name;
  bool is_opaque = false;
  std::map<int32_t, std::string> columns;
  std::map<int32_t, std::set<int32_t>> generated_from;
};

struct Analysis {
  QueryReads reads;
  std::vector<FamilyMember> members;  ///< Each root comes before its other members.
  bool is_complete = true;
};

std::string oid_list(const auto& oids) { return fmt::format("{{{}}}", fmt::join(oids, ",")); }

FamilyMember member_in(const Rows& rows, int row) {
  FamilyMember member{static_cast<uint32_t>(rows.number(row, 0)), static_cast<uint32_t>(rows.number(row, 1)),
                      rows.text(row, 2), rows.flag(row, 3)};
  const base::Json columns = base::Json::parse(rows.view(row, 5)).value_or(base::Json());
  for (const base::Json& column : columns.items()) {
    const auto number = static_cast<int32_t>(column.items()[0].integer());
    member.columns[number] = column.items()[1].text();
    member.generated_from[number] = columns_in_expression(column.items()[2].text());
  }
  return member;
}

Result<Analysis> analyse(Connection& connection, const std::string& sql) {
  WT_TRY(
      connection.run("set local client_min_messages = log; set local debug_pretty_print = off; "
                     "set local debug_print_parse = off; set local debug_print_rewritten = on"));
  connection.take_log_details();
  WT_TRY(connection.describe(sql));
  Analysis analysis;
  analysis.is_complete = analysis.reads.add_tree(connection.take_log_details());
  WT_TRY(connection.run("set local debug_print_rewritten = off; set local client_min_messages = warning"));
  // A materialized view is not expanded in the tree, so each definition is followed in turn.
  for (size_t known = 0; known < analysis.reads.columns.size();) {
    known = analysis.reads.columns.size();
    WT_ASSIGN(const Rows rows, connection.run(fmt::format("{}{}", kFamilies, kMembersQuery),
                                              {oid_list(std::views::keys(analysis.reads.columns))}));
    analysis.members.clear();
    for (int row = 0; row < rows.size(); ++row) {
      analysis.members.push_back(member_in(rows, row));
      if (!rows.is_null(row, 4) && !analysis.reads.add_tree(rows.view(row, 4))) analysis.is_complete = false;
    }
  }
  return analysis;
}

/// Names a hidden table or column that the query reads.
std::optional<std::string> hidden_read(const Analysis& analysis, const std::map<uint32_t, HiddenTable>& hidden) {
  std::map<uint32_t, std::set<std::string>> names_read;
  for (const FamilyMember& member : analysis.members) {
    // A child's columns have the names of its parent's, but not their numbers.
    std::set<std::string>& names = names_read[member.root];
    const std::set<int32_t>& numbers = analysis.reads.columns.at(member.root);
    for (const auto& [number, name] : member.columns) {
      if (member.oid == member.root && (numbers.contains(number) || numbers.contains(QueryReads::kWholeRow)))
        names.insert(name);
    }
    const auto found = hidden.find(member.oid);
    if (found == hidden.end()) continue;
    if (found->second.is_excluded) return "table " + member.name;
    const auto is_hidden = [&](int32_t number) { return found->second.columns.contains(number); };
    for (const auto& [number, name] : member.columns) {
      if (!names.contains(name)) continue;
      if (is_hidden(number)) return fmt::format("column {} of table {}", name, member.name);
      if (std::ranges::any_of(member.generated_from.at(number), is_hidden))
        return fmt::format("column {} of table {}, and so a column that it is generated from", name, member.name);
    }
  }
  return std::nullopt;
}

/// Says why there is no telling what the query reads.
Result<std::optional<std::string>> blind_spot(Connection& connection, const Analysis& analysis) {
  if (!analysis.is_complete) return "the server does not tell what the query reads";
  const auto opaque = std::ranges::find_if(analysis.members, &FamilyMember::is_opaque);
  if (opaque != analysis.members.end())
    return fmt::format("the query reads {}, which can hold any table's values", opaque->name);
  WT_ASSIGN(const Rows functions, connection.run(kOpaqueFunctionQuery, {oid_list(analysis.reads.functions)}));
  if (functions.empty()) return std::nullopt;
  return fmt::format("the query calls {}(), which can read any table", functions.view(0, 0));
}

Result<std::string> fingerprint_of(Connection& connection, const std::string& relations) {
  WT_ASSIGN(const Rows rows, connection.run(fmt::format("{}{}", kFamilies, kFingerprintQuery), {relations}));
  return rows.text(0, 0);
}

}  // namespace

Result<std::optional<base::Error>> MaskGuard::refusal(Connection& connection, const std::string& sql) {
  constexpr std::string_view kOverride = "If the receiver may have such data, set `unmasked: true` on the lookup";
  if (sources_.empty()) return std::nullopt;
  if (!fingerprint_.empty()) {
    WT_ASSIGN(const std::string present, fingerprint_of(connection, relations_));
    if (present == fingerprint_) return refusal_;
  }
  fingerprint_.clear();
  refusal_.reset();
  WT_ASSIGN(const Analysis analysis, analyse(connection, sql));
  relations_ = oid_list(std::views::keys(analysis.reads.columns));
  WT_ASSIGN(std::string fingerprint, fingerprint_of(connection, relations_));
  for (const SourceSummary& source : sources_) {
    WT_ASSIGN(const auto hidden, source.find_hidden(connection, log_));
    if (const std::optional<std::string> what = hidden_read(analysis, hidden)) {
      refusal_ = base::fail("the query reads {}, which source {} hides", *what, source.name)
                     .fix("leave that out, also from *, conditions and views. {}", kOverride)
                     .error();
    }
  }
  WT_ASSIGN(const std::optional<std::string> doubt, blind_spot(connection, analysis));
  if (doubt && !refusal_) {
    refusal_ = base::fail("source {} hides data, and {}", sources_[0].name, *doubt)
                   .fix("read plain tables and views. {}", kOverride)
                   .error();
  }
  fingerprint_ = std::move(fingerprint);
  return refusal_;
}

}  // namespace sinks::hook
