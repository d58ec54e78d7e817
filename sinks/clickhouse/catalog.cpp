#include "sinks/clickhouse/catalog.h"

#include "base/storage/newer_format.h"
#include "base/text/text.h"
#include "sinks/clickhouse/ddl.h"
#include "sinks/clickhouse/quoting.h"

namespace sinks::clickhouse {
namespace {

using base::Json;
using base::Result;

/// By default the server refuses to drop a table of more than 50 GB.
constexpr std::string_view kAnySize = "&max_table_size_to_drop=0";

}  // namespace

Result<std::vector<Catalog::Relation>> Catalog::find(const std::string& condition) {
  WT_ASSIGN(
      const Client::Rows rows,
      client_.select(
          fmt::format("SELECT name, engine, comment, toString(uuid) FROM system.tables WHERE database = {} AND {}",
                      quote_string(client_.database()), condition),
          4));
  std::vector<Relation> relations;
  for (const std::vector<std::string>& row : rows) {
    Relation& relation = relations.emplace_back(Relation{.name = row[0], .is_view = row[1] == "View", .uuid = row[3]});
    const Json label = Json::parse(row[2]).value_or(Json());
    const int64_t format = label["format"].integer();
    if (format > kStorageFormat && label["owner"].text() == owner_)
      return base::newer_format(fmt::format("table {}.{}", client_.database(), row[0]), format, kStorageFormat);
    // A table that a user has made from one of ours has its comment too.
    const std::string& place = label["place"].text();
    if (row[0] == (relation.is_view ? place : StoredTable::name_of(place, label["copy"].text())))
      relation.label = label;
  }
  return relations;
}

Result<bool> Catalog::check_place(const keyed::Copy& copy) {
  WT_ASSIGN(const std::vector<Relation> found, find("name = " + quote_string(copy.layout.place)));
  if (found.empty() || is_own(found[0]) || replaces_existing_) return !found.empty();
  const std::string& other = found[0].label["owner"].text();
  return base::fail("ClickHouse has a {} {}.{} that {}", found[0].is_view ? "view" : "table", client_.database(),
                    copy.layout.place, other.empty() ? "this sink did not make" : "belongs to sink " + other)
      .fix(
          "name another database in the URL, give the table another name with `rename`, or set `existing: replace` "
          "to drop what is there");
}

Result<> Catalog::create(const keyed::Copy& copy) {
  WT_TRY(client_.run(create_table_sql(client_.database(), owner_, copy)));
  return {};
}

Result<> Catalog::alter(const keyed::Copy& from, const keyed::Copy& to) {
  WT_ASSIGN(std::string sql, alter_table_sql(client_.database(), from, to));
  if (!sql.empty()) WT_TRY(client_.run(std::move(sql)));
  return {};
}

Result<std::string> Catalog::staged_prefix() {
  if (!staged_prefix_.empty()) return staged_prefix_;
  WT_ASSIGN(const Client::Rows hash, client_.select(fmt::format("SELECT hex(sipHash64({}))", quote_string(owner_)), 1));
  if (hash.empty()) return base::transient("ClickHouse did not give a name for the sink's next view");
  staged_prefix_ = fmt::format("{}staged_{}-", kOwnPrefix, hash[0][0]);
  return staged_prefix_;
}

Result<> Catalog::publish(const keyed::Copy& copy, const std::string& token, const ClaimCheck& check_claim) {
  WT_ASSIGN(const bool is_taken, check_place(copy));
  WT_ASSIGN(const std::string prefix, staged_prefix());
  WT_TRY(client_.run(create_view_sql(client_.database(), owner_, copy, prefix + token), kAnySize));
  WT_TRY(check_claim());
  const std::string staged = quote_table(client_.database(), prefix + token);
  const std::string place = quote_table(client_.database(), copy.layout.place);
  if (is_taken) {
    WT_TRY(client_.run(fmt::format("EXCHANGE TABLES {} AND {}", staged, place)));
    WT_TRY(client_.run("DROP TABLE IF EXISTS " + staged, kAnySize));
  } else {
    WT_TRY(client_.run(fmt::format("RENAME TABLE {} TO {}", staged, place)));
  }
  return drop_marked_columns(copy);
}

Result<> Catalog::drop_staged(const ClaimCheck& check_claim) {
  WT_ASSIGN(const std::string prefix, staged_prefix());
  // After an exchange such a name has what was at the place, so its comment says nothing.
  WT_ASSIGN(const std::vector<Relation> staged, find(fmt::format("startsWith(name, {})", quote_string(prefix))));
  if (staged.empty()) return {};
  // The list may have a successor's, but then this fails.
  WT_TRY(check_claim());
  for (const Relation& each : staged)
    WT_TRY(client_.run("DROP TABLE IF EXISTS " + quote_table(client_.database(), each.name), kAnySize));
  return {};
}

Result<> Catalog::drop_marked_columns(const keyed::Copy& copy) {
  const StoredTable table = StoredTable::of(copy);
  WT_ASSIGN(const Client::Rows columns,
            client_.select(fmt::format("SELECT name, comment FROM system.columns WHERE database = {} AND table = {}",
                                       quote_string(client_.database()), quote_string(table.name)),
                           2));
  std::vector<std::string> commands;
  for (const std::vector<std::string>& column : columns) {
    const bool is_used = table.find(column[0].substr(0, column[0].find('_'))) != nullptr;
    if (!is_used && is_dropped_by(column[1], copy.shape.version))
      commands.push_back("DROP COLUMN IF EXISTS " + quote_name(column[0]));
  }
  if (commands.empty()) return {};
  WT_TRY(client_.run(
      fmt::format("ALTER TABLE {} {}", quote_table(client_.database(), table.name), base::join(commands, ", ")),
      "&alter_sync=0"));
  return {};
}

Result<std::vector<ListedCopy>> Catalog::list_copies() {
  WT_ASSIGN(const std::vector<Relation> relations,
            find("JSONExtractString(comment, 'owner') = " + quote_string(owner_)));
  std::map<std::string, int32_t> shown_versions;
  for (const Relation& view : relations) {
    if (view.is_view && is_own(view))
      shown_versions[view.label["copy"].text()] = static_cast<int32_t>(view.label["version"].integer());
  }
  std::vector<ListedCopy> copies;
  for (const Relation& table : relations) {
    if (table.is_view || !is_own(table)) continue;
    const std::string& id = table.label["copy"].text();
    const bool is_published = shown_versions.contains(id);
    copies.push_back(
        {{id, table.label["place"].text(), is_published, is_published ? shown_versions.at(id) : 0}, table.uuid});
  }
  return copies;
}

Result<> Catalog::drop(const keyed::FoundCopy& copy) {
  // The view may show a successor by now.
  WT_ASSIGN(const std::vector<Relation> views, find("name = " + quote_string(copy.place)));
  if (!views.empty() && is_own(views[0]) && views[0].label["copy"].text() == copy.id)
    WT_TRY(client_.run("DROP VIEW IF EXISTS " + quote_table(client_.database(), copy.place)));
  WT_TRY(client_.run(
      "DROP TABLE IF EXISTS " + quote_table(client_.database(), StoredTable::name_of(copy.place, copy.id)), kAnySize));
  return {};
}

}  // namespace sinks::clickhouse
