#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/net/address.h"
#include "base/tasks/process.h"
#include "base/text/json.h"
#include "tests/support/certificates.h"

namespace support {

/// Runs mail_server.py on a free loopback port. That file says which addresses it refuses, and what it notes of a
/// message.
class MailServer {
 public:
  /// `tls` is none, starttls or smtps. With a `login`, as USER:PASSWORD, it takes no mail without that.
  explicit MailServer(std::string tls = "none", std::string login = "");

  /// It is running at first. It keeps its port and its messages.
  void start();
  void stop() { process_.reset(); }

  [[nodiscard]] std::string url() const { return (tls_ == "smtps" ? "smtps://" : "smtp://") + address_.text(); }
  /// The path of its certificate's authority. It must have TLS.
  [[nodiscard]] std::string ca() const { return certificates_->ca(); }

  [[nodiscard]] std::vector<base::Json> messages() const;
  /// Throws if it does not get that many.
  std::vector<base::Json> await_messages(size_t count) const;
  /// The recipients of each message, with spaces between them.
  [[nodiscard]] std::vector<std::string> envelopes() const;

 private:
  /// An empty object stands for each start.
  [[nodiscard]] std::vector<base::Json> printed() const;

  std::string tls_;
  std::string login_;
  base::TempDir folder_;
  base::Address address_;
  std::optional<Certificates> certificates_;
  std::optional<base::Process> process_;
};

}  // namespace support
