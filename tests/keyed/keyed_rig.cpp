#include "tests/keyed/keyed_rig.h"

namespace keyed_tests {
namespace {

constexpr base::Seconds kSyncTimeout{90};

std::string row_text(const Rows& rows, const std::string& id) {
  const auto found = rows.find(id);
  return found == rows.end() ? "nothing" : testing::PrintToString(found->second).substr(0, 300);
}

std::string first_difference(const Rows& expected, const Rows& actual) {
  for (const Rows* side : {&expected, &actual}) {
    for (const auto& [id, values] : *side) {
      if (expected.contains(id) && actual.contains(id) && expected.at(id) == actual.at(id)) continue;
      return fmt::format("id {} has {} and not {}; there are {} rows of {}", id, row_text(actual, id),
                         row_text(expected, id), actual.size(), expected.size());
    }
  }
  return "";
}

}  // namespace

KeyedRig::KeyedRig(std::unique_ptr<Store> started)
    : store(std::move(started)),
      server(support::start_shop_server()),
      source(server->url("shop")),
      target("'" + store->url() + "'") {}

std::string KeyedRig::pipeline_file() {
  return node.write_pipeline(
      fmt::format("sources:\n  shop: {{postgres: '{}'{}}}\nsinks:\n  out: {{from: {}, {}: {}{}}}\n", source.url(),
                  source_keys, from, store->kind(), target, sink_keys));
}

void KeyedRig::start() {
  launch();
  node.await_state("shop", "streaming");
  node.await_state("out", "streaming");
}

Rows KeyedRig::source_rows(const std::string& query) {
  Rows rows;
  const base::pg::Rows found = source("select to_jsonb(each) from (" + query + ") each");
  for (int row = 0; row < found.size(); ++row) {
    const base::Json json = must(base::Json::parse(found.view(row, 0)));
    Values& values = rows[json["id"].text()];
    for (const std::string& column : json.keys()) {
      if (!json[column].is_null()) values[column] = json[column].text();
    }
  }
  return rows;
}

void KeyedRig::sync(const std::string& table, const std::string& query) {
  const Rows expected = source_rows(query.empty() ? "table " + table : query);
  std::string difference;
  const auto is_equal = [&] {
    const base::Result<Rows> actual = store->rows(table);
    difference = actual ? first_difference(expected, *actual) : actual.error().text();
    return difference.empty();
  };
  if (!eventually(is_equal, kSyncTimeout))
    throw std::runtime_error(fmt::format("table {}: {}\n{}", table, difference, node.status_of("out").dump()));
}

void KeyedRig::settle() {
  source("select pg_logical_emit_message(true, 'test', '')");
  const std::string lsn = source.value("select pg_current_wal_lsn()");
  const std::string is_logged =
      fmt::format("select bool_and(confirmed_flush_lsn >= '{}') from pg_replication_slots", lsn);
  std::optional<base::Instant> since;
  // The status has a lag that was measured a moment ago.
  const auto has_settled = [&] {
    const base::Json status = node.status_of("out");
    const bool is_idle = source.value(is_logged) == "t" && node.status_of("shop")["state"].text() == "streaming" &&
                         status["state"].text() == "streaming" && status["lag_events"] == base::Json(0);
    since = is_idle ? std::optional(since.value_or(base::now())) : std::nullopt;
    return since && base::now() - *since > base::Millis(1200);
  };
  if (!eventually(has_settled, kSyncTimeout))
    throw std::runtime_error("the sink does not settle: " + node.status_of("out").dump());
}

std::string KeyedRig::table_failure(const std::string& table) {
  base::Json status;
  const auto has_failed = [&] { return (status = node.table_status("out", table))["state"].text() == "failed"; };
  if (!eventually(has_failed, kSyncTimeout))
    throw std::runtime_error(table + " has not failed: " + node.status_of("out").dump());
  return status["error"].text();
}

void KeyedRig::expect_failure(const std::string& table, const std::string& text) {
  std::string error;
  std::ignore = eventually([&] { return (error = table_failure(table)).contains(text); });
  EXPECT_THAT(error, HasSubstr(text));
}

base::Finished KeyedRig::verify(std::vector<std::string> flags) {
  flags.insert(flags.begin(), {"verify", pipeline_file(), "out"});
  return support::run_waltide(std::move(flags));
}

}  // namespace keyed_tests
