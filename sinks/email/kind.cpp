#include "sinks/email/kind.h"

#include "base/config/json_schema.h"
#include "base/text/text.h"
#include "sinks/email/email.h"
#include "sinks/hook/kind/keys.h"

namespace sinks::email {
namespace {

using base::Result;
using base::Setting;

/// Providers allow an account only a few connections.
constexpr int kDefaultConcurrency = 3;
/// A server may scan a message before it answers, and a timeout then sends the message twice.
constexpr base::Seconds kDefaultTimeout{60};
/// As long as RFC 5321, section 4.5.4.1, has mail servers try.
constexpr std::chrono::days kDefaultGiveUpAfter{4};

Result<rules::Template> parse_address_list(std::string_view text) {
  WT_ASSIGN(rules::Template list, rules::Template::parse(text));
  WT_TRY(check_addresses(list));
  return list;
}

/// The items of a YAML list become one list with commas.
Result<rules::Template> read_address_list(const Setting& setting) {
  WT_ASSIGN(const std::vector<Setting> items, setting.items());
  if (items.empty()) return setting.refuse(base::bad_usage("the list is empty").fix("add an address"));
  std::vector<std::string> texts;
  for (const Setting& item : items) {
    WT_ASSIGN(const rules::Template list, item.parsed(parse_address_list));
    texts.push_back(list.text());
  }
  return rules::Template::parse(base::join(texts, ", "));
}

Result<Mailbox> parse_sender(std::string_view text) {
  if (text.contains("{{"))
    return base::bad_usage("the sender cannot have placeholders").fix("put a row's address in `reply_to`");
  WT_ASSIGN(const std::vector<Mailbox> mailboxes, parse_addresses(text));
  if (mailboxes.size() > 1) return base::bad_usage("a message has one sender").fix("give one address");
  return mailboxes[0];
}

Result<ServerSettings> read_server(const Setting& email, std::string url) {
  ServerSettings server{std::move(url)};
  if (email["user"].present()) {
    WT_ASSIGN(server.user, email["user"].text());
  }
  if (email["password"].present()) {
    WT_ASSIGN(server.password, email["password"].text());
  }
  if (email["starttls"].present()) {
    WT_ASSIGN(server.starttls, email["starttls"].boolean());
  }
  return server;
}

class EmailKind final : public hook::HookKind {
 public:
  [[nodiscard]] std::string_view name() const override { return "email"; }
  [[nodiscard]] std::string target_description() const override { return "Sends a message for each event, by SMTP."; }

  [[nodiscard]] base::Json target_keys() const override {
    namespace json_schema = base::json_schema;
    const base::Json addresses = json_schema::one_or_many(json_schema::text(), false);
    return json_schema::properties({
        {"url", "The mail server, as smtp://host:587 or smtps://host:465.", json_schema::text()},
        {"user", "The account to log in as.", json_schema::text()},
        {"password", "Its password.", json_schema::text()},
        {"starttls", "false sends without TLS. The default is true, except to this machine.", json_schema::boolean()},
        {"from", "The sender, as shop@example.com or Shop <shop@example.com>.", json_schema::text()},
        {"to", "The recipients. Each is a template of one address.", addresses},
        {"cc", "More recipients, as in `to`.", addresses},
        {"bcc", "Recipients that no header shows.", addresses},
        {"reply_to", "Where answers go, as in `to`.", addresses},
        {"subject", "A template. The default is the operation and the table.", json_schema::text()},
        {"text", "A template. The default is a summary of the change.", json_schema::text()},
    });
  }

  [[nodiscard]] std::vector<std::string> required_keys() const override { return {"url", "from", "to"}; }

  [[nodiscard]] std::vector<SecretKey> secret_keys() const override {
    return {{"email.url", SecretKey::Form::kConnectionString}, {"email.password"}};
  }

  Result<hook::TargetSettings> read_target(const Setting& email, std::string url) const override {
    if (!email["from"].present() || !email["to"].present()) {
      return email.refuse(base::bad_usage("it has no `{}`", email["from"].present() ? "to" : "from")
                              .fix("give `email` the keys url, from and to"));
    }
    EmailTarget target;
    WT_ASSIGN(target.server, read_server(email, std::move(url)));
    WT_ASSIGN(target.from, email["from"].parsed(parse_sender));
    for (const char* key : {"to", "cc", "bcc", "reply_to"}) {
      if (!email[key].present()) continue;
      WT_ASSIGN(rules::Template list, read_address_list(email[key]));
      target.parts.emplace(key, std::move(list));
    }
    for (const char* key : {"subject", "text"}) {
      WT_ASSIGN(auto part, hook::read_optional<rules::Template>(email[key]));
      if (part) target.parts.emplace(key, *std::move(part));
    }
    return hook::TargetSettings(std::move(target));
  }

  void complete_options(const Setting& sink, HookOptions& options) const override {
    const auto is_set = [&](const char* key) { return sink[key].present() || sink["email"][key].present(); };
    if (!is_set("concurrency")) options.concurrency = kDefaultConcurrency;
    if (!is_set("timeout")) options.timeout = kDefaultTimeout;
    // Bad addresses are ordinary data, and without dead letters one would hold back its row for ever.
    if (!options.dead_letter_after) options.dead_letter_after = kDefaultGiveUpAfter;
    options.target.get_if<EmailTarget>()->sink = sink.key();
  }
};

}  // namespace

const Kind& kind() {
  static const EmailKind kKind;
  return kKind;
}

}  // namespace sinks::email
