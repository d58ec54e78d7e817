#include "app/api/resync.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <thread>

#include "app/pipeline/pipeline.h"
#include "base/text/command_text.h"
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

Result<stream::Mark> last_mark(const stream::Client& client, const std::string& source) {
  WT_ASSIGN(const int64_t end, client.offset_at({stream::marks_topic(source), 0}, stream::kLatest));
  WT_ASSIGN(const stream::MarkState marks, stream::read_marks(client, source, end));
  return marks.total();
}

/// The topic of each table that the source captures.
using CapturedTopics = std::map<TableName, std::string>;

/// Fails if one of `asked_for` is the name of an outbox.
Result<CapturedTopics> captured_topics(const stream::Client& client, const std::string& source,
                                       std::span<const std::string> asked_for = {}) {
  WT_TRY(stream::create_source_topics(client, source));
  WT_ASSIGN(const stream::Mark mark, last_mark(client, source));
  WT_ASSIGN(const auto store, stream::SchemaStore::open(client, source));
  CapturedTopics topics;
  for (const schemas::TableSchema* table : store.tables()) {
    if (table->is_outbox && std::ranges::count(asked_for, table->name.text(), schemas::table_pattern) > 0) {
      return base::bad_usage("{} is an outbox, which is never copied, since that would repeat its events",
                             table->name.text())
          .fix("to send an event again, insert its row again");
    }
    if (mark.tables.contains(table->topic) && !mark.tables.at(table->topic).dormant) topics[table->name] = table->topic;
  }
  if (topics.empty())
    return base::fail("source {} has no tables yet", source).fix("see `{}`", base::waltide_command("status"));
  return topics;
}

std::vector<std::string> table_texts(const auto& tables) {
  std::vector<std::string> names(tables.size());
  std::ranges::transform(tables, names.begin(), &TableName::text);
  return names;
}

Result<std::vector<TableName>> choose(const std::vector<TableName>& captured, const std::vector<std::string>& patterns,
                                      const std::string& source) {
  if (patterns.empty()) return captured;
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
        .fix("{}", base::spelling_advice(schemas::table_pattern(pattern), table_texts(captured)));
  }
  return chosen;
}

}  // namespace

Result<std::vector<std::string>> tables_to_resync(const stream::Client& client, const std::string& source) {
  WT_ASSIGN(const CapturedTopics topics, captured_topics(client, source));
  return table_texts(std::views::keys(topics));
}

Result<base::Json> resync_tables(const stream::Client& client, const std::string& source, const TableChoice& choice,
                                 bool is_paused) {
  WT_ASSIGN(const CapturedTopics topics, captured_topics(client, source, choice.patterns));
  const auto captured = std::views::keys(topics);
  WT_ASSIGN(const std::vector<TableName> tables, choose({captured.begin(), captured.end()}, choice.patterns, source));
  WT_TRY(choice.expect(table_texts(tables)));
  WT_ASSIGN(const int64_t offset, stream::request_resync(client, source, tables, "`waltide resync` asked for it"));

  // The source takes requests in order. The request is stored by now, so a failure to follow it is no refusal.
  const auto has_begun = [&] {
    stream::Mark mark = last_mark(client, source).value_or(stream::Mark());
    const base::Json progress = mark.tables[topics.at(tables.back())].parsed_progress();
    return connectors::postgres::TableProgress::from_json(progress).requests_seen > offset;
  };
  bool begun = false;
  for (const base::Instant deadline = base::now() + kResyncStartTimeout;
       !is_paused && !begun && base::now() < deadline;) {
    std::this_thread::sleep_for(kResyncPollInterval);
    begun = has_begun();
  }
  return base::Json::object(
      {{"name", source}, {"tables", base::Json::array_of(table_texts(tables))}, {"begun", begun}});
}

}  // namespace app
