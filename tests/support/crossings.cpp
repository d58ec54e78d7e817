#include "tests/support/crossings.h"

#include "base/text/json.h"
#include "tests/support/expect.h"

namespace support {

Crossings::Crossings(Database& database, const std::string& table) : database_(database) {
  // A trigger's condition follows a renamed column, and a function's body would not. Nor would its plan
  // follow a column's new type.
  database_(fmt::format(
      R"(create schema audit; create table audit.crossings (id bigint, version bigint, resolved text, primary key (id, version));
    create function audit.record() returns trigger language plpgsql as $$
      begin insert into audit.crossings
        select id, version, tg_argv[0] from jsonb_populate_record(null::audit.crossings, to_jsonb(new));
        return null; end $$;
    create trigger starts_low after insert on {0} for each row when (new.stock < 10) execute function audit.record('');
    create trigger falls after update on {0} for each row when (new.stock < 10 and old.stock >= 10) execute function audit.record('');
    create trigger rises after update on {0} for each row when (new.stock >= 10 and old.stock < 10) execute function audit.record('true'))",
      table));
}

int64_t Crossings::count() { return database_("select count(*) from audit.crossings").number(0, 0); }

std::string Crossings::difference(const Endpoint& endpoint) {
  std::map<std::string, std::vector<std::string>> expected;
  const base::pg::Rows rows = database_("select id, version, resolved from audit.crossings order by version");
  for (int row = 0; row < rows.size(); ++row)
    expected[rows.text(row, 0)].push_back(rows.text(row, 1) + " " + rows.text(row, 2));
  std::map<std::string, size_t> matched;
  std::set<std::string> ids;
  for (const std::string& body : endpoint.accepted()) {
    const base::Json event = must(base::Json::parse(body));
    if (!ids.insert(event["id"].text()).second) continue;
    const std::string& id = event["after"]["id"].text();
    const size_t at = matched[id]++;
    const std::string found = event["after"]["version"].text() + (event["resolved"].boolean() ? " true" : " ");
    if (at >= expected[id].size() || expected[id][at] != found) return "the hook should not have got " + body;
  }
  for (const auto& [id, crossings] : expected) {
    if (matched[id] < crossings.size())
      return fmt::format("the hook lacks version {} of row {}", crossings[matched[id]], id);
  }
  return "";
}

}  // namespace support
