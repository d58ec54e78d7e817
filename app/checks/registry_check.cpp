#include "app/checks/registry_check.h"

#include "stream/avro/registry_client.h"

namespace app {

std::optional<Finding> check_registry(const stream::RegistryAddress& address, const std::string& subject,
                                      const std::string& topic) {
  if (address.is_built_in()) return std::nullopt;
  const auto latest = stream::open_outside_registry(address)->latest_version(topic + "-value");
  if (!latest) return Finding{Finding::Severity::kProblem, subject, latest.error()};
  return Finding{Finding::Severity::kFine, subject, base::fail("its schema registry answers").error()};
}

}  // namespace app
