#include "broker/cluster/envelope.h"

#include "base/storage/stored.h"

namespace broker {
namespace {

constexpr uint8_t kEnvelopeVersion = 1;

}  // namespace

std::string Envelope::encode() const {
  constexpr size_t kTypicalBytes = 256;
  size_t expected = kTypicalBytes;
  if (const auto* response = std::get_if<ReplicaFetchResponse>(&message)) {
    for (const FetchedPartition& fetched : response->partitions) expected += fetched.batches.size() + kTypicalBytes;
  }
  std::string bytes(1, kEnvelopeVersion);
  bytes.reserve(expected);
  base::StoredWriter{bytes}(protocol, cluster, sender, newest, message);
  base::append_be(bytes, base::crc32c(bytes));
  return bytes;
}

base::Result<Envelope> Envelope::decode(std::string_view bytes) {
  WT_ASSIGN(const std::string_view fields, base::stored_fields(bytes, kEnvelopeVersion, "a message"));
  Envelope envelope;
  base::StoredReader reader(fields);
  reader(envelope.protocol, envelope.cluster, envelope.sender, envelope.newest);
  if (!envelope.is_understood()) {
    uint8_t tag = 0;
    reader(tag);
    if (tag == 0) {
      reader(envelope.message.emplace<Rejection>());
    } else {
      envelope.message = StartupProbe{};
    }
    return envelope;
  }
  reader(envelope.message);
  if (!reader.read_all()) return base::fail("a message is damaged: its fields do not add up to its size");
  return envelope;
}

}  // namespace broker
