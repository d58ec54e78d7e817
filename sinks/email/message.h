#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sinks/email/addresses.h"

/// Writes a message as RFC 5322 and MIME have it. No I/O.
namespace sinks::email {

struct Message {
  Mailbox from;
  std::vector<Mailbox> to;
  std::vector<Mailbox> cc;
  std::vector<Mailbox> bcc;
  std::vector<Mailbox> reply_to;
  std::string subject;  ///< As on_one_line() gives it.
  std::string text;     ///< UTF-8, with any kind of line ends.
  std::string id;       ///< As message_id() gives it.
  int64_t unix_seconds = 0;
};

/// The same for the same event, sink and domain, and different otherwise: some readers drop a message whose id they
/// have seen, even if another sink made it. `event_id` may be any text.
std::string message_id(std::string_view event_id, std::string_view sink, const Mailbox& from);

/// The addresses of to, cc and bcc, each once.
std::vector<std::string> recipients_of(const Message& message);

/// All in ASCII, in short lines that end in CRLF. No line starts with a dot.
std::string encoded_message(const Message& message);

/// The headers that tell messages apart, as a reader shows them, and Bcc.
std::vector<std::pair<std::string, std::string>> readable_headers(const Message& message);

}  // namespace sinks::email
