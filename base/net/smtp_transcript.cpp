#include "base/net/smtp_transcript.h"

#include <algorithm>
#include <utility>

#include "base/text/text.h"

namespace base {
namespace {

constexpr size_t kReplyCodeBytes = 3;
constexpr size_t kKeptReplyBytes = 1024;
constexpr std::string_view kRecipientCommand = "RCPT TO:<";

}  // namespace

void SmtpTranscript::sent(std::string_view command) {
  using enum MailOutcome::Step;
  command = trim(command);
  has_quit_ = has_quit_ || command == "QUIT";
  if (has_quit_) return;
  last_reply_.reset();
  if (command == "STARTTLS") outcome_.step = kTls;
  if (command.starts_with("EHLO ")) outcome_.step = kGreeting;
  if (command.starts_with("AUTH ")) outcome_.step = kLogin;
  if (command.starts_with("MAIL FROM:")) outcome_.step = kSender;
  if (command == "DATA") outcome_.step = kMessage;
  if (command.starts_with(kRecipientCommand)) {
    outcome_.step = kRecipients;
    command.remove_prefix(kRecipientCommand.size());
    recipient_ = command.substr(0, command.find('>'));
  }
}

void SmtpTranscript::received(std::string_view line) {
  line = trim(line);
  const std::optional<int> code = parse_number<int>(line.substr(0, kReplyCodeBytes));
  if (has_quit_ || !code || line.size() < kReplyCodeBytes) return;
  if (!unfinished_text_.empty()) unfinished_text_ += ' ';
  unfinished_text_ += line.substr(std::min(kReplyCodeBytes + 1, line.size()));
  unfinished_text_.resize(std::min(unfinished_text_.size(), kKeptReplyBytes));
  if (!line.substr(kReplyCodeBytes).starts_with('-')) take({*code, std::exchange(unfinished_text_, {})});
}

void SmtpTranscript::take(SmtpReply reply) {
  using enum MailOutcome::Step;
  // The server asks for more: a password, or the message.
  if (reply.code / 100 == 3) return void(may_send_message_ = outcome_.step == kMessage);
  const bool is_accepted = reply.code / 100 == 2;
  if (outcome_.step == kLogin) outcome_.has_logged_in = is_accepted;
  if (outcome_.step == kRecipients && is_accepted) accepted_.push_back(recipient_);
  if (outcome_.step == kRecipients && !is_accepted) outcome_.refused.push_back({recipient_, reply});
  if (may_send_message_ && is_accepted) outcome_.reached = accepted_;
  last_reply_ = std::move(reply);
}

}  // namespace base
