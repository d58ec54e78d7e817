#include "connectors/routing/outbox_router.h"

#include "base/text/text.h"
#include "stream/topics.h"

namespace connectors {

base::Result<OutboxRouter> OutboxRouter::bind(const OutboxSpec& outbox, const schemas::TableSchema& table,
                                              const schemas::EventFormat& format) {
  WT_TRY(outbox.check(table));
  const auto converter_of = [&](const std::string& column, schemas::Converter form = schemas::Converter::kString) {
    return Converter(table, *table.follow_column(column), form, format);
  };
  OutboxRouter router(outbox);
  for (const std::string& column : outbox.topic.columns) router.topic_columns_.push_back(converter_of(column));
  router.header_columns_.push_back(converter_of(outbox.id));
  for (const auto& [name, column] : outbox.headers) router.header_columns_.push_back(converter_of(column));
  router.key_ = converter_of(outbox.key, outbox.key_converter);
  router.payload_ = converter_of(outbox.payload, outbox.value_converter);
  return router;
}

base::Result<OutboxRouter::Routed> OutboxRouter::route(schemas::Row row) {
  const TopicTemplate& name = outbox_->topic;
  topic_ = name.literals.front();
  for (size_t at = 0; at < topic_columns_.size(); ++at) {
    const std::string_view value = topic_columns_[at].convert(row);
    if (value.empty()) return base::fail("its {} is null or empty", name.columns[at]);
    topic_.append(value).append(name.literals[at + 1]);
  }
  // Waltide's own topics, and Kafka's, start with an underscore.
  if (!stream::is_topic_name(topic_) || topic_.starts_with('_'))
    return base::fail("its {} cannot be in a topic's name", base::join(name.columns, " or "));
  headers_.assign({{schemas::kOutboxIdHeader, header_columns_.front().convert(row)}});
  for (size_t at = 0; at < outbox_->headers.size(); ++at)
    headers_.push_back({outbox_->headers[at].first, header_columns_[at + 1].convert(row)});
  return Routed{topic_, key_->convert(row), payload_->convert(row), headers_};
}

}  // namespace connectors
