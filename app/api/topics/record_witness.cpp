#include "app/api/topics/record_witness.h"

#include <fmt/format.h>

#include <vector>

#include "base/text/encoding.h"
#include "base/text/text.h"

namespace app {

Witness Witness::of(const stream::ConsumerRecord& record) {
  constexpr size_t kSampledBytes = 1024;
  constexpr size_t kDigestBytes = 8;
  const std::string_view key = record.key.value_or("");
  const std::string_view value = record.value.value_or("");
  const std::string sample = fmt::format("{} {} {} {} {}", record.timestamp_ms, key.size(), value.size(),
                                         key.substr(0, kSampledBytes), value.substr(0, kSampledBytes));
  Witness witness{record.partition, record.offset, {}};
  base::append_hex(witness.digest, base::sha256(sample).substr(0, kDigestBytes));
  return witness;
}

base::Result<Witness> Witness::parse(std::string_view text) {
  if (const std::vector<std::string_view> parts = base::split(text, ':'); parts.size() == 3) {
    const auto partition = base::parse_number<int32_t>(parts[0]);
    const auto offset = base::parse_number<int64_t>(parts[1]);
    if (partition && offset && *partition >= 0 && *offset >= 0)
      return Witness{*partition, *offset, std::string(parts[2])};
  }
  return base::bad_usage("'witness' is malformed").fix("pass the 'witness' of an earlier answer");
}

std::string Witness::text() const { return fmt::format("{}:{}:{}", partition, offset, digest); }

}  // namespace app
