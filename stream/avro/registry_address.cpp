#include "stream/avro/registry_address.h"

#include "base/text/encoding.h"

namespace stream {

std::string RegistryAddress::digest() const {
  if (is_built_in()) return "";
  return base::sha256(fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}", url, user, password, token, tls.ca, tls.cert, tls.key));
}

}  // namespace stream
