#include <fmt/format.h>

#include <algorithm>

#include "app/api/topics/pager.h"
#include "app/api/topics/record_filter.h"
#include "app/api/topics/topics.h"
#include "app/http/request_keys.h"
#include "app/pipeline/point_in_time.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::Result;
using stream::OffsetRange;
using Ranges = std::map<int32_t, OffsetRange>;

constexpr int64_t kDefaultLimit = 50;
constexpr int64_t kMaxLimit = 500;
/// A search that reaches these limits returns what it has found, and can be continued from its cursor.
constexpr int64_t kMaxScanned = 100'000;
constexpr base::Seconds kMaxSearchTime{2};

Result<std::optional<int64_t>> whole_number(const Json& request, const char* key, int64_t least, int64_t most) {
  if (request[key].is_null()) return std::nullopt;
  const std::optional<int64_t> number = base::parse_number<int64_t>(request[key].text());
  if (number && *number >= least && *number <= most) return number;
  return base::bad_usage("'{}' must be a whole number from {} {}", key, least,
                         most == INT64_MAX ? "up" : fmt::format("to {}", most));
}

Result<> check_keys(const Json& request) {
  WT_TRY(
      expect_keys(request, {"name", "partition", "from", "offset", "time", "cursor", "limit", "where"}, {"backward"}));
  const auto given = [&](const char* key) { return request[key].is_null() ? 0 : 1; };
  if (given("from") + given("offset") + given("time") + given("cursor") > 1) {
    return base::bad_usage("the request gives several places to read from")
        .fix("keep one of from, offset, time and cursor");
  }
  if (given("from") > 0 && request["from"].text() != "start" && request["from"].text() != "end") {
    return base::bad_usage("'from' must be start or end");
  }
  if (given("where") > 0 && request["where"].type() != Json::Type::kString)
    return base::bad_usage("'where' must be text");
  return {};
}

Result<Ranges> ranges_to_read(const stream::Client& client, const std::string& topic, const Json& request) {
  WT_ASSIGN(const stream::Metadata metadata, metadata_of(client, topic));
  const int64_t count = std::ssize(metadata.topics.at(topic));
  WT_ASSIGN(const std::optional<int64_t> only, whole_number(request, "partition", 0, count - 1));
  WT_ASSIGN(const OffsetRanges held, offset_ranges(client, metadata));
  Ranges ranges;
  for (int32_t partition = 0; partition < count; ++partition) {
    if (only && *only != partition) continue;
    if (!held.contains({topic, partition})) {
      return base::transient("partition {} of topic {} has no leader", partition, topic)
          .fix("read another partition, or see `waltide cluster status`");
    }
    ranges[partition] = held.at({topic, partition});
  }
  return ranges;
}

Result<std::optional<int64_t>> time_of(const Json& request) {
  if (request["time"].type() != Json::Type::kString) return whole_number(request, "time", 0, INT64_MAX);
  WT_ASSIGN(const int64_t moment, parse_point_in_time(request["time"].text(), base::unix_ms()));
  return moment;
}

Result<Cursor> cursor_at_time(const stream::Client& client, const std::string& topic, const Ranges& held,
                              const Json& request) {
  WT_ASSIGN(const std::optional<int64_t> time_ms, time_of(request));
  stream::Offsets times;
  for (const auto& [partition, range] : held) times[{topic, partition}] = *time_ms;
  WT_ASSIGN(const stream::Offsets offsets, client.offsets_at(times));
  Cursor cursor;
  for (const auto& [place, offset] : offsets) cursor[place.partition] = offset;
  return cursor;
}

/// Where the request says to read from, which may be outside the partitions' offset ranges.
Result<Cursor> cursor_of(const stream::Client& client, const std::string& topic, const Ranges& held,
                         const Json& request) {
  if (!request["cursor"].is_null()) return parse_cursor(request["cursor"].text());
  if (!request["time"].is_null()) return cursor_at_time(client, topic, held, request);
  WT_ASSIGN(const std::optional<int64_t> offset, whole_number(request, "offset", 0, INT64_MAX));
  Cursor cursor;
  for (const auto& [partition, range] : held) {
    cursor[partition] = offset.value_or(request["from"].text() == "start" ? range.first : range.end);
  }
  return cursor;
}

Result<std::unique_ptr<RecordFilter>> filter_of(const stream::Client& client, const std::string& topic,
                                                std::string_view where) {
  if (base::trim(where).empty()) return nullptr;
  WT_ASSIGN(rules::Rule rule, rules::Rule::parse(where));
  WT_ASSIGN(std::vector<schemas::TableSchema> versions, schema_versions(client, topic));
  return RecordFilter::create(topic, std::move(rule), std::move(versions));
}

Json page_json(Page page, const Ranges& held, int64_t removed) {
  const auto any = [&](auto&& test) { return std::ranges::any_of(held, test); };
  Json json = Json::object(
      {{"older", cursor_text(page.older)},
       {"newer", cursor_text(page.newer)},
       {"has_older", any([&](const auto& range) { return page.older.at(range.first) > range.second.first; })},
       {"has_newer", any([&](const auto& range) { return page.newer.at(range.first) < range.second.end; })},
       {"scanned", page.scanned},
       {"undecided", page.undecided},
       {"undecided_reason", page.undecided > 0 ? Json(page.undecided_reason) : Json()},
       {"removed", removed}});
  json.set("records", Json::array(std::move(page.records)));
  return json;
}

Result<> read_ranges(const stream::Client& client, const std::string& topic, const Ranges& ranges,
                     const PageSource::Visit& visit) {
  stream::Offsets starts;
  stream::Offsets ends;
  for (const auto& [partition, range] : ranges) {
    starts[{topic, partition}] = range.first;
    ends[{topic, partition}] = range.end;
  }
  Result<> visited;
  Result<> scanned =
      client.scan(starts, ends, [&](const stream::Message& message) { return visited = visit(message.record()); });
  if (scanned || !visited || scanned.error().kind == base::ErrorKind::kTransient) return scanned;
  // Retention has removed records while they were being read.
  return base::transient("{}", scanned.error().message).fix("try again");
}

}  // namespace

Result<Json> read_topic(const stream::Client& client, const Json& request) {
  WT_TRY(check_keys(request));
  const std::string& topic = request["name"].text();
  WT_ASSIGN(const std::optional<int64_t> limit, whole_number(request, "limit", 1, kMaxLimit));
  PageQuery query{.limit = static_cast<size_t>(limit.value_or(kDefaultLimit))};
  WT_ASSIGN(query.held, ranges_to_read(client, topic, request));
  // The ends were looked up first, so the table's versions cover every record below them.
  WT_ASSIGN(const auto filter, filter_of(client, topic, request["where"].text()));
  WT_ASSIGN(const Cursor asked, cursor_of(client, topic, query.held, request));
  const bool from_end = request["from"].text() != "start" && request["offset"].is_null() && request["time"].is_null() &&
                        request["cursor"].is_null();
  query.backward = request["backward"].is_null() ? from_end : request["backward"].boolean();
  query.filtered = filter != nullptr;
  int64_t removed = 0;
  for (const auto& [partition, range] : query.held) {
    // A partition that a cursor lacks has been added since.
    const int64_t offset = asked.contains(partition) ? asked.at(partition) : range.first;
    query.from[partition] = std::clamp(offset, range.first, range.end);
    if (!query.backward) removed += std::max<int64_t>(range.first - offset, 0);
  }

  const base::Instant deadline = base::now() + kMaxSearchTime;
  const PageSource source{
      .read = [&](const Ranges& ranges,
                  const PageSource::Visit& visit) { return read_ranges(client, topic, ranges, visit); },
      .evaluate =
          [&](const stream::ConsumerRecord& record) {
            return filter ? filter->evaluate(record) : PageSource::Verdict();
          },
      .should_continue = [&](int64_t scanned) { return scanned < kMaxScanned && base::now() < deadline; }};
  WT_ASSIGN(Page page, read_page(query, source));
  return page_json(std::move(page), query.held, removed);
}

}  // namespace app
