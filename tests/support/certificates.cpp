#include "tests/support/certificates.h"

#include "base/tasks/process.h"
#include "tests/support/expect.h"

namespace support {
namespace {

void issue(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"openssl", "req", "-x509", "-days", "2", "-nodes", "-newkey", "ec", "-pkeyopt",
                                       "ec_paramgen_curve:P-256"});
  const base::Finished done = must(base::run_command({std::move(arguments)}));
  if (done.status != 0) throw std::runtime_error("openssl failed: " + done.errors);
}

}  // namespace

Certificates::Certificates(const std::string& usage) : folder_(must(base::TempDir::create("waltide-tls"))) {
  const std::string ca_key = folder_.path() / "ca-key.pem";
  issue({"-subj", "/CN=Test CA", "-keyout", ca_key, "-out", ca()});
  issue({"-subj", "/CN=Test", "-keyout", key(), "-out", cert(), "-CA", ca(), "-CAkey", ca_key, "-addext",
         "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE", "-addext",
         "extendedKeyUsage=" + usage});
}

}  // namespace support
