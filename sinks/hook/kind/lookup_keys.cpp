#include "sinks/hook/kind/lookup_keys.h"

#include "base/config/json_schema.h"
#include "base/config/units.h"
#include "sinks/hook/lookup/sql.h"

namespace sinks::hook {
namespace {

constexpr size_t kMaxLookups = 16;
constexpr int64_t kMaxLookupRows = 100'000;
constexpr std::chrono::minutes kLongestLookup{10};

base::Json lookup_keys() {
  namespace schema = base::json_schema;
  return schema::properties({
      {"sql", "A SELECT for one event, with its values as {{ column }}.", schema::text()},
      {"many", "The result is an array of rows, and not one row or null.", schema::boolean()},
      {"max_rows", "The most rows for one event, with many. The default is 1000.", schema::integer(1, kMaxLookupRows)},
      {"timeout", "For a statement, and for a transaction to become visible. The default is 5s.", schema::duration()},
      {"postgres", "The database to ask. The default is the source's.", schema::text()},
      {"unmasked", "The query may read what a source masks or excludes.", schema::boolean()},
  });
}

base::Result<base::Millis> parse_lookup_timeout(std::string_view text) {
  WT_ASSIGN(const base::Millis timeout, base::parse_duration(text));
  if (timeout > base::Millis() && timeout <= kLongestLookup) return timeout;
  return base::bad_usage("the timeout is out of range").fix("choose from 1 ms to 10 minutes");
}

base::Result<> read_lookup_options(const base::Setting& setting, Lookup& lookup) {
  if (setting["many"].present()) {
    WT_ASSIGN(lookup.many, setting["many"].boolean());
  }
  if (const base::Setting max_rows = setting["max_rows"]; max_rows.present()) {
    if (!lookup.many) return max_rows.refuse(base::bad_usage("the lookup gives one row").fix("add `many: true`"));
    WT_ASSIGN(lookup.max_rows, max_rows.integer(1, kMaxLookupRows));
  }
  if (setting["timeout"].present()) {
    WT_ASSIGN(lookup.timeout, setting["timeout"].parsed(parse_lookup_timeout));
  }
  if (const base::Setting postgres = setting["postgres"]; postgres.present()) {
    WT_ASSIGN(lookup.url, postgres.text());
    if (lookup.url.empty())
      return postgres.refuse(base::bad_usage("the URL is empty").fix("remove the key to ask the source"));
    WT_TRY(postgres.parsed(base::pg::describe_url));
  }
  if (setting["unmasked"].present()) {
    WT_ASSIGN(lookup.unmasked, setting["unmasked"].boolean());
  }
  return {};
}

base::Result<Lookup> read_lookup(const base::Setting& setting) {
  const std::string& name = setting.key();
  if (name.empty() || name.find_first_not_of("abcdefghijklmnopqrstuvwxyz_0123456789") != std::string::npos ||
      name[0] <= '9') {
    return setting.refuse(base::bad_usage("'{}' cannot be a lookup's name", name)
                              .fix("use small letters, digits and underscores, and do not start with a digit"));
  }
  if (setting.is_mapping()) WT_TRY(setting.expect_keys(lookup_keys().keys()));
  WT_ASSIGN(rules::Template sql, (setting.is_mapping() ? setting["sql"] : setting).parsed(parse_lookup_sql));
  Lookup lookup{name, std::move(sql)};
  WT_TRY(read_lookup_options(setting, lookup));
  return lookup;
}

}  // namespace

base::Json lookups_schema() {
  namespace schema = base::json_schema;
  return schema::map_of(schema::any_of({schema::text(), schema::object(lookup_keys(), {"sql"})}));
}

base::Result<std::vector<Lookup>> read_lookups(const base::Setting& lookups) {
  WT_ASSIGN(const std::vector<base::Setting> entries, lookups.entries());
  if (entries.size() > kMaxLookups)
    return lookups.refuse(base::bad_usage("a sink has at most {} lookups", kMaxLookups).fix("join some of them"));
  std::vector<Lookup> all;
  for (const base::Setting& entry : entries) {
    WT_ASSIGN(Lookup lookup, read_lookup(entry));
    all.push_back(std::move(lookup));
  }
  return all;
}

}  // namespace sinks::hook
