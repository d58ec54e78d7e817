#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/net/mail.h"

namespace base {

/// Follows the commands and replies of one SMTP exchange, since libcurl gives only the last reply's code. It keeps
/// nothing of a login. No I/O.
class SmtpTranscript {
 public:
  /// Each takes one line, with or without its end.
  void sent(std::string_view command);
  void received(std::string_view line);

  [[nodiscard]] const MailOutcome& outcome() const { return outcome_; }
  /// The reply that ended the last step. Nothing if none did.
  [[nodiscard]] const std::optional<SmtpReply>& last_reply() const { return last_reply_; }
  [[nodiscard]] bool has_quit() const { return has_quit_; }

 private:
  void take(SmtpReply reply);

  MailOutcome outcome_;
  std::optional<SmtpReply> last_reply_;
  std::string unfinished_text_;  ///< Of a reply with several lines.
  std::string recipient_;        ///< Of the last RCPT command.
  std::vector<std::string> accepted_;
  bool may_send_message_ = false;
  bool has_quit_ = false;
};

}  // namespace base
