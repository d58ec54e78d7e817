#include "stream/backfills.h"

#include <algorithm>

#include "base/crypto/crc32c.h"

namespace stream {
namespace {

using base::Json;

std::string backfill_key(std::string_view source, std::string_view audience, std::string_view topic,
                         std::string_view where) {
  return fmt::format("backfill/{}/{}/{}/{:x}", source, audience, topic, base::crc32c(where));
}

std::string side_prefix(std::string_view source, std::string_view audience) {
  return fmt::format("side/{}/{}/", source, audience);
}

std::string old_rows_prefix(std::string_view source) { return fmt::format("old_rows/{}/", source); }

}  // namespace

Json BackfillRequest::to_json() const {
  return Json::object({{"audience", audience},
                       {"topic", topic},
                       {"where", where},
                       {"for_replica", for_replica},
                       {"reason", reason},
                       {"offset", offset}});
}

BackfillRequest BackfillRequest::from_json(const Json& json) {
  return {json["audience"].text(),       json["topic"].text(),  json["where"].text(),
          json["for_replica"].boolean(), json["reason"].text(), json["offset"].integer()};
}

base::Result<int64_t> request_backfills(const Client& client, std::string_view source,
                                        std::span<const BackfillRequest> requests) {
  std::vector<Json::Member> records;
  for (const BackfillRequest& request : requests)
    records.emplace_back(backfill_key(source, request.audience, request.topic, request.where), request.to_json());
  return write_control_records(client, records);
}

std::vector<BackfillRequest> find_backfills(const ControlLog& control, std::string_view source) {
  std::vector<BackfillRequest> requests;
  for (const auto& [key, record] : control.with_prefix(fmt::format("backfill/{}/", source)))
    requests.emplace_back(BackfillRequest::from_json(record.body)).offset = record.offset;
  std::ranges::sort(requests, {}, &BackfillRequest::offset);
  return requests;
}

int64_t last_backfill(const ControlLog& control, std::string_view source, std::string_view audience,
                      std::string_view topic) {
  const ControlRecord* record = control.find(backfill_key(source, audience, topic, ""));
  return record == nullptr ? -1 : record->offset;
}

base::Result<> list_side_topic(const Client& client, std::string_view source, std::string_view audience,
                               std::string_view topic) {
  const Json::Member record[] = {{side_prefix(source, audience).append(topic), Json::object({{"topic", topic}})}};
  WT_TRY(write_control_records(client, record));
  return {};
}

std::vector<std::string> backfilled_topics(const ControlLog& control, std::string_view source,
                                           std::string_view audience) {
  std::vector<std::string> topics;
  for (const auto& [key, record] : control.with_prefix(side_prefix(source, audience)))
    topics.push_back(record.body["topic"].text());
  return topics;
}

base::Result<> ask_for_old_rows(const Client& client, const ControlLog& control, std::string_view source,
                                std::string_view sink, const std::vector<std::string>& patterns) {
  const Json::Member record[] = {
      {old_rows_prefix(source).append(sink), Json::object({{"tables", Json::array_of(patterns)}})}};
  const ControlRecord* last = control.find(record[0].first);
  if (last == nullptr ? patterns.empty() : last->body == record[0].second) return {};
  WT_TRY(write_control_records(client, record));
  return {};
}

std::vector<std::string> old_rows_asked_for(const ControlLog& control, std::string_view source) {
  std::vector<std::string> patterns;
  for (const auto& [key, record] : control.with_prefix(old_rows_prefix(source)))
    std::ranges::move(record.body["tables"].texts(), std::back_inserter(patterns));
  return patterns;
}

}  // namespace stream
