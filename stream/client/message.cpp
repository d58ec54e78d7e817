#include "stream/client/message.h"

namespace stream {

std::vector<broker::RecordHeader> ConsumerRecord::headers() const {
  std::vector<broker::RecordHeader> all;
  broker::for_each_header(encoded_headers, [&](const broker::RecordHeader& header) { all.push_back(header); });
  return all;
}

std::optional<std::string_view> ConsumerRecord::header(std::string_view name) const {
  std::optional<std::string_view> found;
  broker::for_each_header(encoded_headers, [&](const broker::RecordHeader& header) {
    if (header.name == name) found = header.value.value_or(std::string_view());
  });
  return found;
}

Message Message::copy_of(const ConsumerRecord& record) {
  const auto batch = std::make_shared<RecordBatch>();
  ConsumerRecord& copy = batch->records.emplace_back(record);
  const auto keep = [&](std::string_view bytes) -> std::string_view { return batch->buffers.emplace_back(bytes); };
  if (record.key) copy.key = keep(*record.key);
  if (record.value) copy.value = keep(*record.value);
  copy.encoded_headers = keep(record.encoded_headers);
  copy.topic = keep(record.topic);
  return {batch, 0};
}

}  // namespace stream
