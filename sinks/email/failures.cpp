#include "sinks/email/failures.h"

#include <algorithm>

#include "base/text/text.h"
#include "sinks/email/addresses.h"
#include "sinks/hook/state/dead_letters.h"

namespace sinks::email {
namespace {

using base::SmtpReply;
using hook::FailedAttempt;
using Step = base::MailOutcome::Step;

constexpr int kClosingConnection = 421;
constexpr int kLoginRequired = 530;
constexpr int kOverSizeLimit = 552;

/// Servers lock an account, or block a client, that keeps repeating what they have refused.
constexpr std::chrono::minutes kPauseAfterRefusedClient{1};
constexpr std::chrono::minutes kPauseAfterRefusedMessage{5};

constexpr size_t kShownReplyBytes = 200;
constexpr size_t kShownRefusals = 3;

bool is_permanent(const SmtpReply& reply) { return reply.code / 100 == 5; }

/// Whether a refusal of a recipient is for the address itself, and not for who sends to it. The text may start with a
/// status code of RFC 3463, in which 5.7 is policy, and 5.1.7 and 5.1.8 are the sender's address.
bool blames_address(const SmtpReply& reply) {
  const std::string text = base::to_lower(reply.text);
  if (!is_permanent(reply)) return false;
  if (!text.starts_with("5."))
    return !text.contains("relay") && !text.contains("authenticat") && !text.contains("sender");
  return !text.starts_with("5.7.") && !text.starts_with("5.1.7 ") && !text.starts_with("5.1.8 ");
}

std::string shown_reply(const SmtpReply& reply, const Server& server) {
  const std::string text = on_one_line(hook::sanitized_reply(reply.text, server.secrets()));
  return fmt::format("{}{}{}", reply.code, text.empty() ? "" : " ", base::abbreviate(text, kShownReplyBytes));
}

base::Failure no_reply(const base::HttpReply& reply) {
  if (reply.cause == base::HttpReply::Cause::kUntrustedServer) {
    return base::transient("nothing was sent to the mail server: {}", reply.failure)
        .fix(
            "name its authority's PEM file in the sink's `tls: {{ca: FILE}}`, and use a host that the certificate "
            "names");
  }
  switch (reply.mail->step) {
    case Step::kTls:
      return base::transient("cannot start TLS with the mail server: {}", reply.failure)
          .fix(
              "use smtp:// with port 587, or smtps:// with port 465. For a relay without TLS on a network that you "
              "trust, use smtp:// and `starttls: false`");
    case Step::kLogin:
      return base::transient("cannot log in to the mail server: {}", reply.failure)
          .fix("use a server and an account that take a password");
    case Step::kMessage:
      return base::transient("the mail server did not confirm the message, so it may arrive twice: {}", reply.failure)
          .fix("see the server's log, and raise `timeout` if the server is slow");
    default:
      return base::transient("no reply from the mail server: {}", reply.failure)
          .fix("check that it is running, and the URL's host and port; port 465 takes smtps://");
  }
}

/// A refusal that every message would meet.
FailedAttempt refused_client(const SmtpReply& reply, Step step, const Server& server) {
  const std::string said = shown_reply(reply, server);
  if (!is_permanent(reply)) {
    return {.error = base::transient("the mail server takes no mail for now ({})", said)
                         .fix("if that lasts, see its log, or lower `concurrency` or set a `rate_limit`")
                         .error(),
            .whole_endpoint = true};
  }
  const auto error = [&] {
    if (reply.code == kLoginRequired) {
      return base::fail("the mail server wants a login or TLS first ({})", said)
          .fix("{}", server.user.empty() ? "set `user` and `password`"
                                         : "use its port for submission, 587 with STARTTLS or 465 with smtps://");
    }
    if (step == Step::kLogin) {
      return base::fail("the mail server refused the login ({})", said)
          .fix("check `user` and `password`; some providers want a password that is made for SMTP");
    }
    if (step == Step::kSender) {
      return base::fail("the mail server refused the sender ({})", said)
          .fix("set the email's `from` to an address that this account may send as");
    }
    return base::fail("the mail server refused the connection ({})", said)
        .fix("check the URL, and that the server takes mail from this machine");
  };
  return {.error = error().error(), .wait = kPauseAfterRefusedClient, .whole_endpoint = true};
}

FailedAttempt refused_recipients(std::span<const base::RefusedRecipient> refused, const Server& server) {
  std::vector<std::string> shown;
  for (const auto& [address, reply] : refused.first(std::min(refused.size(), kShownRefusals)))
    shown.push_back(fmt::format("{} ({})", address, shown_reply(reply, server)));
  if (refused.size() > shown.size()) shown.push_back(fmt::format("{} more", refused.size() - shown.size()));
  const std::string list = base::join(shown, " and ");
  if (!std::ranges::all_of(refused, is_permanent, &base::RefusedRecipient::reply)) {
    return {.error = base::transient("the mail server has put off recipient {}", list)
                         .fix("wait, since it is tried again; if that lasts, see the server's log")
                         .error(),
            .about_event = true};
  }
  const bool is_final = std::ranges::all_of(refused, blames_address, &base::RefusedRecipient::reply);
  return {.error = base::fail("the mail server refused recipient {}", list)
                       .fix("{}", is_final ? "correct the address"
                                           : "check that the server lets this login and sender send to that address")
                       .error(),
          .wait = kPauseAfterRefusedMessage,
          .about_event = true,
          .is_final = is_final};
}

FailedAttempt refused_message(const SmtpReply& reply, const Server& server) {
  const std::string said = shown_reply(reply, server);
  if (!is_permanent(reply)) {
    return {.error = base::transient("the mail server has put off the message ({})", said)
                         .fix("wait, since it is tried again; if that lasts, see the server's log")
                         .error()};
  }
  const bool is_too_large = reply.code == kOverSizeLimit;
  return {
      .error = base::fail("the mail server refused the message ({})", said)
                   .fix("{}", is_too_large ? "shorten the text, or raise the server's limit"
                                           : "see its log, and check that this account may send as the email's `from`")
                   .error(),
      .wait = kPauseAfterRefusedMessage,
      .about_event = true,
      .is_final = is_too_large};
}

std::optional<FailedAttempt> classify_exchange(const base::HttpReply& reply, const Server& server) {
  const base::MailOutcome& mail = *reply.mail;
  if (reply.status == 0) return FailedAttempt{no_reply(reply).error()};
  const SmtpReply last{reply.status, reply.body};
  if (last.code / 100 == 2) {
    if (!mail.refused.empty()) return refused_recipients(mail.refused, server);
    // libcurl goes on without a login if the server offers none. Only a probe ends at the sender.
    if (mail.step != Step::kSender || server.user.empty() || mail.has_logged_in) return std::nullopt;
    return FailedAttempt{base::fail("the mail server offers no login")
                             .fix("use its port for submission, often 587, or remove `user` and `password`")
                             .error()};
  }
  // A server that is told a message's size refuses it in answer to the sender.
  const bool is_of_client = mail.step < Step::kSender || (mail.step == Step::kSender && last.code != kOverSizeLimit);
  if (is_of_client || last.code == kClosingConnection || last.code == kLoginRequired)
    return refused_client(last, mail.step, server);
  return mail.step == Step::kRecipients ? refused_recipients(mail.refused, server) : refused_message(last, server);
}

}  // namespace

std::optional<FailedAttempt> failure_of_exchange(base::HttpReply reply, const Server& server) {
  std::optional<FailedAttempt> failed = classify_exchange(reply, server);
  if (!failed) return std::nullopt;
  failed->reached = reply.mail->reached;
  // Status and dead letters show this reply, so it is the refusal and not the acceptance that followed it.
  if (!failed->reached.empty() && !reply.mail->refused.empty()) {
    reply.status = reply.mail->refused.front().reply.code;
    reply.body = reply.mail->refused.front().reply.text;
  }
  failed->reply = std::move(reply);
  return failed;
}

}  // namespace sinks::email
