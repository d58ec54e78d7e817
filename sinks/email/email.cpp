#include "sinks/email/email.h"

#include <algorithm>
#include <array>

#include "base/text/text.h"
#include "sinks/email/failures.h"
#include "sinks/email/message.h"
#include "sinks/hook/column_lines.h"

namespace sinks::email {
namespace {

constexpr size_t kMaxSubjectBytes = 500;
constexpr hook::ColumnLineLimits kSummaryLimits{.columns = 200, .value_bytes = 1000};
/// Each running exchange has a connection and a thread.
constexpr int kMaxConnections = 64;

struct AddressList {
  std::string_view key;
  std::vector<Mailbox> Message::* member;
};

constexpr auto kAddressLists = std::to_array<AddressList>(
    {{"to", &Message::to}, {"cc", &Message::cc}, {"bcc", &Message::bcc}, {"reply_to", &Message::reply_to}});

void append_as_it_is(std::string& out, std::string_view value) { out += value; }

/// Nothing if the sink has no such template. A value that the event lacks shows as unknown.
base::Result<std::optional<std::string>> render_part(const hook::MatchedEvent& matched, std::string_view key) {
  const rules::BoundTemplate* part = matched.plan.find(key);
  if (part == nullptr) return std::nullopt;
  if (const auto error = part->evaluation_error(matched.change); error && !part->lacks_value(matched.change))
    return base::within(*error, "cannot make `{}`", key);
  return part->render_text(matched.change, append_as_it_is);
}

std::string headline(const hook::MatchedEvent& matched) {
  if (matched.plain) return "A record in " + matched.table.name.table;
  return fmt::format("{} on {}", rules::op_name(matched.change.op), matched.table.name.text());
}

base::Result<std::string> subject_of(const hook::MatchedEvent& matched) {
  WT_ASSIGN(const std::optional<std::string> own, render_part(matched, "subject"));
  const std::string subject = (matched.change.resolved ? "Resolved: " : "") + (own ? *own : headline(matched));
  return base::abbreviate(on_one_line(subject), kMaxSubjectBytes);
}

std::string summary_text(const hook::MatchedEvent& matched) {
  if (matched.plain) return std::string(matched.event);
  return fmt::format("{}\n\n{}", headline(matched),
                     base::join(hook::column_lines(matched.table, matched.change, kSummaryLimits), "\n"));
}

base::Result<std::string> text_of(const hook::MatchedEvent& matched) {
  const bool has_own_ending = matched.change.resolved && matched.plan.find("resolved") != nullptr;
  WT_ASSIGN(const std::optional<std::string> own, render_part(matched, has_own_ending ? "resolved" : "text"));
  return (own ? *own : summary_text(matched)) +
         (matched.change.old_unknown ? "\n\n(The row's earlier values are unknown.)" : "");
}

class Email final : public hook::Target {
 public:
  Email(Server server, Mailbox from, std::string sink)
      : server_(std::move(server)), from_(std::move(from)), sink_(std::move(sink)) {}

  /// The body is the text. The headers are the subject, and each mailbox under its list's key, as its address, a space
  /// and its name.
  base::Result<hook::Content> content(const hook::MatchedEvent& matched) const override {
    hook::Content content;
    for (const AddressList& list : kAddressLists) {
      const rules::BoundTemplate* source = matched.plan.find(list.key);
      if (source == nullptr) continue;
      const auto mailboxes = render_addresses(*source, matched.change, list.member != &Message::to);
      if (!mailboxes) return base::within(mailboxes.error(), "cannot make `{}`", list.key);
      for (const auto& [name, address] : *mailboxes)
        content.headers.emplace_back(list.key, fmt::format("{} {}", address, name));
    }
    WT_ASSIGN(std::string subject, subject_of(matched));
    content.headers.emplace_back("subject", std::move(subject));
    WT_ASSIGN(content.body, text_of(matched));
    return content;
  }

  [[nodiscard]] base::HttpRequest request(std::span<const hook::Delivery* const> deliveries,
                                          int64_t unix_seconds) const override {
    const Message message = message_of(*deliveries[0], unix_seconds);
    return {.url = server_.url, .body = encoded_message(message), .mail = envelope(recipients_of(message))};
  }

  [[nodiscard]] base::HttpRequest readable_request(std::span<const hook::Delivery* const> deliveries,
                                                   int64_t unix_seconds) const override {
    const Message message = message_of(*deliveries[0], unix_seconds);
    return {"MAIL", server_.url, readable_headers(message), message.text};
  }

  [[nodiscard]] std::optional<base::HttpRequest> probe() const override {
    return base::HttpRequest{.url = server_.url, .mail = envelope({})};
  }

  [[nodiscard]] std::optional<hook::FailedAttempt> failure_of(base::HttpReply reply) const override {
    return failure_of_exchange(std::move(reply), server_);
  }

  void apply_limits(hook::Policy& policy) const override { policy.batching = {.is_settable = false}; }

  [[nodiscard]] std::vector<std::string> secrets() const override { return server_.secrets(); }

 private:
  [[nodiscard]] base::MailEnvelope envelope(std::vector<std::string> recipients) const {
    return {from_.address, std::move(recipients), server_.start_tls, server_.user, server_.password};
  }

  [[nodiscard]] Message message_of(const hook::Delivery& delivery, int64_t unix_seconds) const {
    Message message{.from = from_,
                    .text = delivery.content.body,
                    .id = message_id(delivery.id, sink_, from_),
                    .unix_seconds = unix_seconds};
    for (const auto& [key, value] : delivery.content.headers) {
      const auto* list = std::ranges::find(kAddressLists, key, &AddressList::key);
      if (list == kAddressLists.end()) {
        message.subject = value;
        continue;
      }
      const size_t space = value.find(' ');
      (message.*list->member).push_back({value.substr(space + 1), value.substr(0, space)});
    }
    return message;
  }

  Server server_;
  Mailbox from_;
  std::string sink_;
};

}  // namespace

base::Result<std::unique_ptr<hook::Target>> EmailTarget::make_target(const HookOptions& options) const {
  WT_ASSIGN(Server made, Server::make(server, options.tls));
  if (options.batch)
    return base::bad_usage("batch does not apply to email")
        .fix("remove it, or use `per: transaction` for fewer messages");
  if (options.per_transaction && !parts.contains("text")) {
    return base::bad_usage("with `per: transaction` and no `text`, a message would show only one of its changes")
        .fix("add `text`");
  }
  if (options.concurrency > kMaxConnections) {
    return base::bad_usage("concurrency is {}, and each message in flight takes a connection", options.concurrency)
        .fix("choose from 1 to {}", kMaxConnections);
  }
  for (const char* key : {"to", "cc", "bcc"}) {
    if (parts.contains("text") || !parts.contains(key) || !parts.at(key).has_placeholders()) continue;
    return base::bad_usage("`{}` has placeholders, and without `text` whoever a row names would get all its columns",
                           key)
        .fix("add `text`");
  }
  return std::make_unique<Email>(std::move(made), from, sink);
}

}  // namespace sinks::email
