#include "sinks/slack/slack.h"

#include <mutex>

#include "base/net/url.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "sinks/hook/column_lines.h"

namespace sinks::slack {
namespace {

constexpr size_t kMaxValueBytes = 3000;
constexpr size_t kSummaryValueBytes = 100;
constexpr size_t kSummaryColumns = 20;
constexpr size_t kMaxReasonBytes = 64;

constexpr base::Seconds kSpacing{1};
/// A backlog up to this long goes out one message at a time.
constexpr size_t kSinglyUpTo = 10;
/// A section holds 3,000 characters. This leaves room for a digest's first and last lines.
constexpr size_t kDigestBytes = 2900;
/// A backlog that would take more digests than this becomes one, which lists only its start.
constexpr size_t kMostFullDigests = 5;

void append_escaped(std::string& out, std::string_view text) {
  for (const char letter : base::abbreviate(text, kMaxValueBytes)) {
    if (letter == '&' || letter == '<' || letter == '>') {
      out += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : "&gt;";
    } else {
      out += letter;
    }
  }
}

/// Escapes a value, allowing for a link or a mention that a < in the template has opened.
void append_value(std::string& out, std::string_view text) {
  const size_t opening = out.find_last_of("<>| \n");
  if (opening == std::string::npos || out[opening] != '<') return append_escaped(out, text);
  const std::string_view link = std::string_view(out).substr(opening + 1);
  if (link == "!") out += ' ';
  if (!out.ends_with('<') && !out.ends_with(' '))
    return base::append_percent_encoded(out, base::abbreviate(text, kMaxValueBytes));
  // The value is the whole address.
  std::string address;
  for (const char& letter : text) {
    const bool special = letter == '|' || (address.empty() && std::string_view("!@# ").contains(letter));
    special ? base::append_percent_encoded(address, {&letter, 1}) : void(address += letter);
  }
  append_escaped(out, address);
}

/// The operation and the table, and then a line for each known column.
std::string summary(const schemas::TableSchema& table, const rules::Change& change) {
  std::string text = fmt::format("*{}* on ", rules::op_name(change.op));
  append_escaped(text, table.name.text());
  for (const std::string& line : hook::column_lines(table, change, {kSummaryColumns, kSummaryValueBytes}))
    append_escaped(text += '\n', line);
  return text;
}

std::string summary(const hook::MatchedEvent& matched) {
  if (!matched.plain) return (matched.change.resolved ? "Resolved: " : "") + summary(matched.table, matched.change);
  std::string text = fmt::format("*{}*\n", matched.table.name.table);
  append_escaped(text, matched.event);
  return text;
}

std::string digest(std::span<const hook::Delivery* const> deliveries) {
  std::string lines;
  size_t listed = 0;
  for (const hook::Delivery* delivery : deliveries) {
    const std::string& line = delivery->content.body;
    if (listed > 0 && lines.size() + line.size() > kDigestBytes) break;
    lines += line.size() > kDigestBytes ? base::abbreviate(line, kDigestBytes) + "\n" : line;
    ++listed;
  }
  lines.pop_back();
  const size_t left = deliveries.size() - listed;
  return fmt::format("*{} alerts*\n{}{}", deliveries.size(), lines,
                     left == 0 ? "" : fmt::format("\n... and {} more", left));
}

/// Slack's limit is for the channel, which several sinks may post to.
std::shared_ptr<std::atomic<base::Instant>> shared_next_start_for(const std::string& url) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<std::atomic<base::Instant>>> turns;
  const std::scoped_lock lock(mutex);
  auto& turn = turns[url];
  if (!turn) turn = std::make_shared<std::atomic<base::Instant>>();
  return turn;
}

class Slack final : public hook::Target {
 public:
  explicit Slack(std::string url) : url_(std::move(url)) {}

  /// The body is the message's text and a line break, which is what it takes up in a digest.
  base::Result<hook::Content> content(const hook::MatchedEvent& matched) const override {
    const rules::BoundTemplate* message = matched.plan.find(matched.change.resolved ? "resolved" : "text");
    std::string text = message == nullptr ? "" : message->render_text(matched.change, append_value);
    // Slack would refuse an empty message for ever.
    if (base::trim(text).empty()) text = summary(matched);
    if (matched.change.old_unknown) text += "\n(The row's earlier values are unknown.)";
    return hook::Content{text + "\n"};
  }

  [[nodiscard]] base::HttpRequest request(std::span<const hook::Delivery* const> deliveries,
                                          int64_t /*unix_seconds*/) const override {
    const std::string& first = deliveries[0]->content.body;
    const std::string text = deliveries.size() == 1 ? first.substr(0, first.size() - 1) : digest(deliveries);
    return {
        "POST",
        url_,
        {{"Content-Type", "application/json"}, {"User-Agent", "Waltide"}, {"webhook-id", hook::request_id(deliveries)}},
        base::Json::object({{"text", text}}).dump()};
  }

  void apply_limits(hook::Policy& policy) const override {
    policy.pacing = {1, std::max<std::chrono::nanoseconds>(policy.pacing.spacing, kSpacing),
                     shared_next_start_for(url_)};
    policy.batching = {.events = SIZE_MAX,
                       .bytes = kDigestBytes,
                       .singly_up_to = kSinglyUpTo,
                       .overflow_bytes = kMostFullDigests * kDigestBytes,
                       .splits = false};
  }

  [[nodiscard]] std::string burst_note() const override {
    return fmt::format("Slack gets one message a second. While more than {} wait, they go as digests", kSinglyUpTo);
  }

  /// An incoming webhook refuses with a status, but Slack's other URLs with {"ok": false, "error": REASON}.
  [[nodiscard]] bool body_reports_failure(const base::HttpReply& reply) const override {
    return base::Json::parse(reply.body).value_or(base::Json())["ok"] == base::Json(false);
  }

  /// Slack's reasons are words such as channel_not_found.
  [[nodiscard]] std::string reason(const base::HttpReply& reply) const override {
    const base::Result<base::Json> json = base::Json::parse(reply.body);
    const std::string text = json ? (*json)["error"].text() : reply.body;
    const bool is_word = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
    return is_word && text.size() <= kMaxReasonBytes && !url_.contains(text) ? text : "";
  }

  [[nodiscard]] std::vector<std::string> secrets() const override { return {url_}; }

 private:
  std::string url_;
};

}  // namespace

base::Result<hook::Templates> SlackTarget::templates() const {
  hook::Templates all;
  if (text) all.emplace("text", *text);
  return all;
}

base::Result<std::unique_ptr<hook::Target>> SlackTarget::make_target(const HookOptions& options) const {
  WT_TRY(base::check_http_url(url));
  if (url.contains("{{"))
    return base::bad_usage("a Slack URL cannot have placeholders").fix("use a sink for each channel");
  if (options.batch)
    return base::bad_usage("batch does not apply to Slack").fix("remove it: a burst becomes a digest by itself");
  if (options.per_transaction && !text) {
    return base::bad_usage("with `per: transaction` and no `text`, a message would show only one of its changes")
        .fix("add `text`");
  }
  return std::make_unique<Slack>(url);
}

}  // namespace sinks::slack
