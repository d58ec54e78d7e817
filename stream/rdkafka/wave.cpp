#include "stream/rdkafka/wave.h"

#include "base/bytes.h"

namespace stream {
namespace {

/// Room for what a batch adds to a record: its length, attributes, time and offset.
constexpr size_t kFramingBytes = 24;

char* put(char* to, std::string_view text) {
  base::store_be(to, static_cast<uint32_t>(text.size()));
  return std::copy(text.begin(), text.end(), to + sizeof(uint32_t));
}

}  // namespace

size_t Wave::size_of(const schemas::Record& record) {
  size_t size = kFramingBytes + 3 * sizeof(uint32_t) + record.key.size() + record.value.size();
  for (const auto& [name, value] : record.headers) size += 2 * sizeof(uint32_t) + name.size() + value.size();
  return size;
}

void Wave::add(const schemas::Record& record, uintptr_t tag) {
  const size_t start = bytes_.size();
  bytes_.resize(start + size_of(record));
  char* to = put(put(bytes_.data() + start + kFramingBytes, record.key), record.value);
  base::store_be(to, static_cast<uint32_t>(record.headers.size()));
  to += sizeof(uint32_t);
  for (const auto& [name, value] : record.headers) to = put(put(to, name), value);
  tags_.push_back(tag);
}

void Wave::clear() {
  bytes_.clear();
  tags_.clear();
}

schemas::Record Wave::take(std::string_view& rest, std::vector<schemas::Header>& headers) {
  base::ByteReader reader(rest.substr(kFramingBytes));
  const auto text = [&] { return reader.take(reader.read<uint32_t>()); };
  schemas::Record record{.key = text(), .value = text()};
  headers.resize(reader.read<uint32_t>());
  for (schemas::Header& header : headers) header = {text(), text()};
  record.headers = headers;
  rest = reader.rest();
  return record;
}

}  // namespace stream
