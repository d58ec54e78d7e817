#include "app/api/topics/read_topic.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/api/topics/pager.h"
#include "app/api/topics/record_decoder.h"
#include "app/api/topics/record_filter.h"
#include "app/api/topics/record_witness.h"
#include "app/http/request_keys.h"
#include "app/pipeline/given_offset.h"
#include "app/pipeline/point_in_time.h"
#include "base/text/command_text.h"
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
  WT_TRY(expect_keys(request, {"name", "partition", "from", "offset", "time", "cursor", "limit", "where", "witness"},
                     {"backward"}));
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

/// The partition and the offset that a request names, of which the offset may name both.
struct NamedPlace {
  std::optional<int32_t> partition;
  std::optional<int64_t> offset;
};

Result<NamedPlace> named_in(const Json& request, const stream::Metadata& metadata) {
  const auto& [topic, partitions] = *metadata.topics.begin();
  const int64_t last = std::ssize(partitions) - 1;
  WT_ASSIGN(const std::optional<int64_t> number, whole_number(request, "partition", 0, last));
  const std::optional<int32_t> partition = number ? std::optional(static_cast<int32_t>(*number)) : std::nullopt;
  if (request["offset"].is_null()) return NamedPlace{partition, std::nullopt};
  WT_ASSIGN(const GivenOffset given, parse_offset(request["offset"].text(), partition));
  if (given.partition && *given.partition > last) {
    return base::bad_usage("topic {} has no partition {}", topic, *given.partition).fix("give one from 0 to {}", last);
  }
  return NamedPlace{given.partition, given.offset};
}

Result<Ranges> ranges_to_read(const stream::Client& client, const stream::Metadata& metadata,
                              std::optional<int32_t> only) {
  const std::string& topic = metadata.topics.begin()->first;
  const int64_t count = std::ssize(metadata.topics.at(topic));
  WT_ASSIGN(const OffsetRanges held, offset_ranges(client, metadata));
  Ranges ranges;
  for (int32_t partition = 0; partition < count; ++partition) {
    if (only && *only != partition) continue;
    if (!held.contains({topic, partition})) {
      return base::transient("partition {} of topic {} has no leader", partition, topic)
          .fix("read another partition, or see `{}`", base::waltide_command("cluster status"));
    }
    ranges[partition] = held.at({topic, partition});
  }
  return ranges;
}

Result<std::optional<int64_t>> time_of(const Json& request) {
  if (request["time"].type() != Json::Type::kString) return whole_number(request, "time", 0, INT64_MAX);
  WT_ASSIGN(const int64_t moment, parse_point_in_time(request["time"].text(), base::unix_ms(), ""));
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
                         const Json& request, std::optional<int64_t> offset) {
  if (!request["cursor"].is_null()) return parse_cursor(request["cursor"].text());
  if (!request["time"].is_null()) return cursor_at_time(client, topic, held, request);
  Cursor cursor;
  for (const auto& [partition, range] : held) {
    cursor[partition] = offset.value_or(request["from"].text() == "start" ? range.first : range.end);
  }
  return cursor;
}

Result<std::unique_ptr<RecordFilter>> filter_of(const stream::Client& client, const std::string& topic,
                                                std::string_view where, bool all_partitions,
                                                stream::PlainAvroReader& avro) {
  if (base::trim(where).empty()) return nullptr;
  WT_ASSIGN(rules::Rule rule, rules::Rule::parse(where));
  WT_ASSIGN(std::vector<schemas::TableSchema> versions, schema_versions(client, topic));
  return RecordFilter::create(topic, std::move(rule), std::move(versions), all_partitions, avro);
}

Json page_json(Page page, const Ranges& held, int64_t removed) {
  int64_t older = 0;
  int64_t newer = 0;
  for (const auto& [partition, range] : held) {
    older += page.older.at(partition) - range.first;
    newer += range.end - page.newer.at(partition);
  }
  Json json = Json::object({{"older", cursor_text(page.older)},
                            {"newer", cursor_text(page.newer)},
                            {"has_older", older > 0},
                            {"has_newer", newer > 0},
                            {"older_offsets", older},
                            {"newer_offsets", newer},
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

Result<> read_one(const stream::Client& client, const std::string& topic, int32_t partition, int64_t offset,
                  const PageSource::Visit& visit) {
  return read_ranges(client, topic, {{partition, {offset, offset + 1}}}, visit);
}

/// Whether the topic is no longer the one that had `witness`. A record that retention or compaction has removed tells
/// nothing.
Result<bool> is_replaced(const stream::Client& client, const std::string& topic, const Ranges& held,
                         const Witness& witness) {
  const auto range = held.find(witness.partition);
  if (range == held.end() || witness.offset >= range->second.end) return true;
  if (witness.offset < range->second.first) return false;
  bool differs = false;
  WT_TRY(read_one(client, topic, witness.partition, witness.offset, [&](const stream::ConsumerRecord& record) {
    differs = Witness::of(record) != witness;
    return Result<>();
  }));
  return differs;
}

/// Adds `replaced` and the next `witness`. This comes after the page is read, so that it covers that read too.
Result<> add_witness(Json& answer, const stream::Client& client, const Json& request, const Ranges& held,
                     const std::optional<Witness>& seen) {
  bool replaced = false;
  if (!request["witness"].is_null()) {
    WT_ASSIGN(const Witness earlier, Witness::parse(request["witness"].text()));
    WT_ASSIGN(replaced, is_replaced(client, request["name"].text(), held, earlier));
  }
  answer.set("replaced", replaced);
  answer.set("witness", seen ? Json(seen->text()) : replaced ? Json() : Json(request["witness"]));
  return {};
}

/// Reads a page within the limits of one request. `seen` becomes the witness of a record that was read.
Result<Page> search_page(const stream::Client& client, const std::string& topic, const PageQuery& query,
                         RecordFilter* filter, stream::PlainAvroReader& avro, std::optional<Witness>& seen) {
  const base::Instant deadline = base::now() + kMaxSearchTime;
  RecordDecoder decoder(client, topic, avro);
  return read_page(
      query, {.read = [&](const Ranges& ranges,
                          const PageSource::Visit& visit) { return read_ranges(client, topic, ranges, visit); },
              .evaluate =
                  [&](const stream::ConsumerRecord& record) {
                    // A partition's last record is the cheapest to read again, and the last that retention removes.
                    if (!seen || record.offset + 1 == query.held.at(record.partition).end) seen = Witness::of(record);
                    return filter == nullptr ? PageSource::Verdict() : filter->evaluate(record);
                  },
              .should_continue = [&](int64_t scanned) { return scanned < kMaxScanned && base::now() < deadline; },
              .show = [&](const stream::ConsumerRecord& record) { return decoder.show(record, Extent::kListed); }});
}

base::Failure no_such_record(const std::string& topic, int32_t partition, int64_t offset, const OffsetRange& held) {
  const char* reason = offset < held.first  ? "retention has removed it"
                       : offset >= held.end ? "the partition ends before it"
                                            : "compaction has removed it, or a transaction's marker has that offset";
  return base::bad_usage("topic {} has no record {}:{}, since {}", topic, partition, offset, reason);
}

}  // namespace

Result<Json> read_topic(const stream::Client& client, const stream::RegistryAddress& registry, const Json& request) {
  WT_TRY(check_keys(request));
  const std::string& topic = request["name"].text();
  WT_ASSIGN(const std::optional<int64_t> limit, whole_number(request, "limit", 1, kMaxLimit));
  PageQuery query{.limit = static_cast<size_t>(limit.value_or(kDefaultLimit))};
  WT_ASSIGN(const stream::Metadata metadata, metadata_of(client, topic));
  WT_ASSIGN(const NamedPlace named, named_in(request, metadata));
  WT_ASSIGN(query.held, ranges_to_read(client, metadata, named.partition));
  stream::PlainAvroReader avro(client, registry);
  // The ends were looked up first, so the table's versions cover every record below them.
  WT_ASSIGN(const auto filter, filter_of(client, topic, request["where"].text(), !named.partition, avro));
  WT_ASSIGN(const Cursor asked, cursor_of(client, topic, query.held, request, named.offset));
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

  std::optional<Witness> seen;
  WT_ASSIGN(Page page, search_page(client, topic, query, filter.get(), avro, seen));
  Json answer = page_json(std::move(page), query.held, removed);
  WT_TRY(add_witness(answer, client, request, query.held, seen));
  return answer;
}

Result<Json> read_record(const stream::Client& client, const stream::RegistryAddress& registry, const Json& request) {
  WT_TRY(expect_keys(request, {"name", "partition", "offset"}));
  const std::string& topic = request["name"].text();
  WT_ASSIGN(const stream::Metadata metadata, metadata_of(client, topic));
  WT_ASSIGN(const NamedPlace named, named_in(request, metadata));
  if (!named.partition || !named.offset) {
    return base::bad_usage("the request names no record").fix("give its partition and its offset, as in 0:1000");
  }
  WT_ASSIGN(const Ranges held, ranges_to_read(client, metadata, named.partition));
  const OffsetRange& range = held.at(*named.partition);
  Json shown;
  if (*named.offset >= range.first && *named.offset < range.end) {
    stream::PlainAvroReader avro(client, registry);
    RecordDecoder decoder(client, topic, avro);
    WT_TRY(
        read_one(client, topic, *named.partition, *named.offset, [&](const stream::ConsumerRecord& record) -> Result<> {
          WT_ASSIGN(shown, decoder.show(record, Extent::kWhole));
          return {};
        }));
  }
  if (shown.is_null()) return no_such_record(topic, *named.partition, *named.offset, range);
  return shown;
}

}  // namespace app
