#pragma once

#include <string>
#include <vector>

/// What an SMTP exchange has beyond a URL, a body and a status.
namespace base {

struct MailEnvelope {
  /// For an smtp:// URL. An smtps:// one always has TLS, with a verified certificate.
  enum class StartTls {
    kRequired,
    kIfOffered,  ///< With any certificate.
    kNever,
  };

  std::string sender;
  /// With none, the exchange ends once the server has accepted the sender, and no mail is sent.
  std::vector<std::string> recipients;
  StartTls start_tls = StartTls::kRequired;
  std::string user;  ///< Empty for no login.
  std::string password;
};

struct SmtpReply {
  int code = 0;
  std::string text;  ///< Its lines without their codes, joined by spaces. Only the start, if it is long.
};

struct RefusedRecipient {
  std::string address;
  SmtpReply reply;
};

struct MailOutcome {
  /// The steps of an exchange, in order.
  enum class Step { kGreeting, kTls, kLogin, kSender, kRecipients, kMessage };

  Step step = Step::kGreeting;       ///< The last that was begun.
  bool has_logged_in = false;        ///< On a connection that was made for this exchange.
  std::vector<std::string> reached;  ///< The recipients for whom the server has taken the message.
  std::vector<RefusedRecipient> refused;
};

}  // namespace base
