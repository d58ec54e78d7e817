#include "app/api/resync.h"

#include <algorithm>
#include <thread>

#include "app/pipeline/pipeline.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "connectors/postgres/tables/table_progress.h"
#include "stream/control_records.h"
#include "stream/mark_history.h"
#include "stream/schema_store.h"
#include "stream/topics.h"

namespace app {
namespace {

using base::Result;
using schemas::TableName;

constexpr base::Seconds kResyncStartTimeout{10};
constexpr base::Millis kResyncPollInterval{100};

Result<std::vector<TableName>> choose(const std::vector<TableName>& captured, const std::vector<std::string>& patterns,
                                      const std::string& source) {
  if (captured.empty()) return base::fail("source {} has no tables yet", source).fix("see `waltide status`");
  if (patterns.empty()) return captured;
  std::vector<std::string> names(captured.size());
  std::ranges::transform(captured, names.begin(), &TableName::text);
  std::vector<TableName> chosen;
  for (const std::string& pattern : patterns) {
    bool matched = false;
    for (const TableName& table : captured) {
      if (!base::matches_glob(schemas::table_pattern(pattern), table.text())) continue;
      matched = true;
      if (std::ranges::count(chosen, table) == 0) chosen.push_back(table);
    }
    if (matched) continue;
    return base::bad_usage("source {} captures no table {}", source, pattern)
        .fix("{}", base::spelling_advice(schemas::table_pattern(pattern), names));
  }
  return chosen;
}

}  // namespace

Result<base::Json> resync_tables(const stream::Client& client, const std::string& source,
                                 const std::vector<std::string>& patterns) {
  const auto last_mark = [&]() -> Result<stream::Mark> {
    WT_ASSIGN(const int64_t end, client.offset_at({stream::marks_topic(source), 0}, stream::kLatest));
    WT_ASSIGN(const stream::MarkState marks, stream::read_marks(client, source, end));
    return marks.total();
  };
  WT_ASSIGN(stream::Mark mark, last_mark());
  WT_ASSIGN(const auto store, stream::SchemaStore::open(client, source));
  std::vector<TableName> captured;
  std::map<TableName, std::string> topics;
  for (const schemas::TableSchema* table : store.tables()) {
    topics[table->name] = table->topic;
    if (mark.tables.contains(table->topic) && !mark.tables.at(table->topic).dormant) captured.push_back(table->name);
  }
  WT_ASSIGN(const std::vector<TableName> tables, choose(captured, patterns, source));
  WT_ASSIGN(const int64_t offset, stream::request_resync(client, source, tables, "`waltide resync` asked for it"));

  // The source takes requests in order.
  const auto has_begun = [&] {
    const base::Json progress = mark.tables[topics.at(tables.back())].parsed_progress();
    return connectors::postgres::TableProgress::from_json(progress).requests_seen > offset;
  };
  for (const base::Instant deadline = base::now() + kResyncStartTimeout; !has_begun() && base::now() < deadline;) {
    std::this_thread::sleep_for(kResyncPollInterval);
    WT_ASSIGN(mark, last_mark());
  }
  base::Json names = base::Json::array();
  for (const TableName& table : tables) names.push(table.text());
  return base::Json::object({{"name", source}, {"tables", names}, {"begun", has_begun()}});
}

}  // namespace app
