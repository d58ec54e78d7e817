#include "schemas/formats/debezium/source_encoder.h"

#include <algorithm>

#include "base/clock.h"
#include "schemas/formats/debezium/connect_schema.h"
#include "schemas/formats/debezium/envelope.h"
#include "schemas/formats/debezium/java_text.h"
#include "schemas/formats/debezium/values.h"

namespace schemas::debezium {
namespace {

using base::Json;

/// Puts the schemas of one kind of record around its keys and values, as far as the settings ask for that.
class Wrapper {
 public:
  Wrapper(const Format& format, const RecordSchemas& schemas)
      : key_start_(format.key_schemas ? wrapper_start(schemas.key.dump()) : ""),
        value_start_(format.value_schemas ? wrapper_start(schemas.value.dump()) : "") {}

  [[nodiscard]] SourceEncoder::Encoded wrap(const std::string& key, const std::string& value) const {
    return {key_start_.empty() ? key : key_start_ + key + '}',
            value_start_.empty() ? value : value_start_ + value + '}'};
  }

 private:
  std::string key_start_;
  std::string value_start_;
};

class DebeziumSourceEncoder final : public SourceEncoder {
 public:
  DebeziumSourceEncoder(const Format& format, std::string_view database)
      : format_(format),
        source_(format, database, {}),
        context_(context_headers(format)),
        messages_(format, message_schemas(format)),
        boundaries_(format, boundary_schemas()) {}

  Encoded message(const Event& event, EventOrder order, std::string_view /*id*/, std::string_view prefix,
                  std::string_view content) override {
    std::string start = R"({"prefix":)";
    append_string(start, prefix);
    std::string value;
    append_member(value, R"({"op":"m","ts_ms":)", base::unix_ms());
    source_.append(value, event);
    append_transaction(value, event, order);
    value += R"(,"message":)" + start + R"(,"content":)";
    append_binary(value, format_, content);
    return messages_.wrap(start + '}', value + "}}");
  }

  Encoded begin(const Event& event, std::string_view /*id*/) override { return boundary(event, "BEGIN", {}, {}); }

  Encoded end(const Event& event, std::string_view /*id*/, std::span<const EventCount> counts) override {
    // An outbox has a count for each of its topics.
    std::map<std::string, uint64_t> by_table;
    uint64_t total = 0;
    for (const EventCount& count : counts) {
      by_table[count.table == TableName() ? count.topic : count.table.text()] += count.events;
      total += count.events;
    }
    Json tables = Json::array();
    for (const auto& [table, events] : by_table)
      tables.push(Json::object({{"data_collection", table}, {"event_count", events}}));
    return boundary(event, "END", total, tables);
  }

  [[nodiscard]] std::span<const Header> headers() const override { return context_; }

 private:
  [[nodiscard]] Encoded boundary(const Event& event, std::string_view status, const Json& total,
                                 const Json& tables) const {
    const std::string id = transaction_id(event);
    const Json value = Json::object({{"status", status},
                                     {"id", id},
                                     {"event_count", total},
                                     {"data_collections", tables},
                                     {"ts_ms", event.commit_ms}});
    return boundaries_.wrap(Json::object({{"id", id}}).dump(), value.dump());
  }

  const Format& format_;
  const SourceBlock source_;
  const std::vector<Header> context_;
  const Wrapper messages_;
  const Wrapper boundaries_;
};

}  // namespace

std::unique_ptr<SourceEncoder> make_source_encoder(const Format& format, std::string_view database) {
  return std::make_unique<DebeziumSourceEncoder>(format, database);
}

}  // namespace schemas::debezium
