#include "schemas/formats/waltide/source_encoder.h"

#include "base/clock.h"
#include "base/text/encoding.h"
#include "base/text/json.h"
#include "base/text/utf8.h"

namespace schemas::waltide {
namespace {

using base::Json;

class WaltideSourceEncoder final : public SourceEncoder {
 public:
  WaltideSourceEncoder(std::string_view source, std::string_view database) : source_(source), database_(database) {}

  Encoded message(const Event& event, EventOrder /*order*/, std::string_view id, std::string_view prefix,
                  std::string_view content) override {
    Json value = Json::object({{"id", id}, {"op", "m"}, {"prefix", prefix}});
    if (base::is_utf8(content)) {
      value.add("content", content);
    } else {
      std::string encoded;
      base::append_base64(encoded, content);
      value.add("content_base64", std::move(encoded));
    }
    return {Json::object({{"prefix", prefix}}).dump(), with_source(std::move(value), event)};
  }

  Encoded begin(const Event& event, std::string_view id) override {
    return {key_of(id), with_source(Json::object({{"id", id}, {"status", "BEGIN"}}), event)};
  }

  Encoded end(const Event& event, std::string_view id, std::span<const EventCount> counts) override {
    Json topics = Json::object();
    uint64_t total = 0;
    for (const EventCount& count : counts) {
      topics.set(count.topic, topics[count.topic].unsigned_integer() + count.events);
      total += count.events;
    }
    Json value = Json::object({{"id", id}, {"status", "END"}, {"event_count", total}, {"topics", topics}});
    return {key_of(id), with_source(std::move(value), event)};
  }

 private:
  static std::string key_of(std::string_view id) { return Json::object({{"id", id}}).dump(); }

  [[nodiscard]] std::string with_source(Json value, const Event& event) const {
    value.add("source", Json::object({{"name", source_},
                                      {"db", database_},
                                      {"txId", event.xid},
                                      {"lsn", event.stamp.position.lsn.value},
                                      {"ts_ms", event.commit_ms}}));
    value.add("ts_ms", base::unix_ms());
    return value.dump();
  }

  const std::string source_;
  const std::string database_;
};

}  // namespace

std::unique_ptr<SourceEncoder> make_source_encoder(std::string_view source, std::string_view database) {
  return std::make_unique<WaltideSourceEncoder>(source, database);
}

}  // namespace schemas::waltide
