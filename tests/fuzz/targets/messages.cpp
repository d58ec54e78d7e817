// What nodes send each other, and the metadata records inside that, under a right checksum. Whatever is read must be
// written in a form that reads as the same.

#include "base/assert.h"
#include "base/storage/stored.h"
#include "broker/cluster/envelope.h"
#include "controller/metadata/metadata.h"
#include "tests/fuzz/targets.h"

namespace fuzz {
namespace {

using broker::Envelope;

void run(std::string_view input) {
  std::string sealed(input);
  base::append_be(sealed, base::crc32c(input));
  if (const base::Result<Envelope> envelope = Envelope::decode(sealed)) {
    const std::string written = envelope->encode();
    WT_ASSERT(Envelope::decode(written).value().encode() == written);
  }
  if (const auto records = controller::decode_records(sealed)) {
    const std::string written = controller::encode_records(*records);
    WT_ASSERT(controller::encode_records(controller::decode_records(written).value()) == written);
  }
}

template <typename... Kinds>
std::vector<std::variant<Kinds...>> one_of_each(const std::variant<Kinds...>& /*any*/) {
  return {Kinds{}...};
}

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const broker::Message& message : one_of_each(broker::Message()))
    all.push_back(Envelope{.message = message}.encode());
  for (const controller::Record& record : one_of_each(controller::Record()))
    all.push_back(controller::encode_records({record}));
  for (std::string& seed : all) seed.resize(seed.size() - sizeof(uint32_t));
  return all;
}

}  // namespace

const Target kMessages{"messages", run, seeds};

}  // namespace fuzz
