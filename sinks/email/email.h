#pragma once

#include <string>

#include "sinks/email/addresses.h"
#include "sinks/email/server.h"
#include "sinks/hook/render/target.h"

namespace sinks::email {

/// Sends a message of plain text for each event, through an SMTP server. Row values cannot add a header or a recipient.
struct EmailTarget {
  ServerSettings server;
  Mailbox from;
  /// Called to, cc, bcc, reply_to, subject and text. Only the first is needed. The lists have passed check_addresses().
  hook::Templates parts;
  std::string sink;  ///< Its name, which is part of each Message-ID.

  base::Result<hook::Templates> templates() const { return parts; }
  base::Result<std::unique_ptr<hook::Target>> make_target(const HookOptions& options) const;
};

}  // namespace sinks::email
