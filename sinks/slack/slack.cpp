#include "sinks/slack/slack.h"

#include "base/json.h"
#include "base/text.h"

namespace sinks::slack {
namespace {

constexpr size_t kMaxValueBytes = 3000;
constexpr size_t kSummaryValueBytes = 100;
constexpr size_t kSummaryColumns = 20;
constexpr size_t kMaxReasonBytes = 64;

void append_escaped(std::string& out, std::string_view text) {
  for (const char letter : base::abbreviate(text, kMaxValueBytes)) {
    if (letter == '&' || letter == '<' || letter == '>') {
      out += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : "&gt;";
    } else {
      out += letter;
    }
  }
}

void append_cell(std::string& out, const schemas::Column& column, const schemas::Cell& cell) {
  if (cell.is_null()) {
    out += "null";
  } else if (column.kind == schemas::ValueKind::kBool && column.array_delimiter == 0) {
    out += cell.text == "t" ? "true" : "false";
  } else {
    append_escaped(out, base::abbreviate(cell.text, kSummaryValueBytes));
  }
}

/// The operation and the table, and then a line for each known column.
std::string summary(const schemas::TableSchema& table, const rules::Change& change) {
  std::string text = fmt::format("*{}* on ", rules::op_name(change.op));
  append_escaped(text, table.name.text());
  if (change.op == schemas::Op::kTruncate) return text;
  size_t shown = 0;
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const schemas::Cell cell = change.cell(index);
    const schemas::Cell old_cell = change.old_cell(index);
    if (!cell.known()) continue;
    if (++shown > kSummaryColumns) return text + "\n...";
    text += '\n';
    append_escaped(text, table.columns[index].name);
    text += ": ";
    if (change.op == schemas::Op::kUpdate && old_cell.known() && old_cell != cell) {
      append_cell(text, table.columns[index], old_cell);
      text += " → ";
    }
    append_cell(text, table.columns[index], cell);
  }
  return text;
}

class Slack final : public hook::Target {
 public:
  explicit Slack(std::string url) : url_(std::move(url)) {}

  base::Result<std::string> body(const hook::Notice& notice) const override {
    std::string text = notice.message == nullptr ? summary(notice.table, notice.change)
                                                 : notice.message->render_text(notice.change, append_escaped);
    // Slack would refuse an empty message for ever.
    if (base::trim(text).empty()) text = summary(notice.table, notice.change);
    if (notice.change.old_unknown) text += "\n(The row's earlier values are unknown.)";
    return base::Json::object({{"text", text}}).dump();
  }

  [[nodiscard]] base::HttpRequest request(const std::string& id, const std::string& body,
                                          int64_t /*unix_seconds*/) const override {
    return {"POST", url_, {{"Content-Type", "application/json"}, {"User-Agent", "Waltide"}, {"webhook-id", id}}, body};
  }

  [[nodiscard]] base::Millis spacing() const override { return base::Seconds(1); }

  /// Slack's reasons are words such as channel_not_found.
  [[nodiscard]] std::string reason(const base::HttpReply& reply) const override {
    const bool is_word = reply.body.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
    return is_word && reply.body.size() <= kMaxReasonBytes ? reply.body : "";
  }

  [[nodiscard]] std::vector<std::string> secrets() const override { return {url_}; }

 private:
  std::string url_;
};

}  // namespace

base::Result<std::unique_ptr<hook::Target>> make_target(const SlackTarget& settings) {
  WT_TRY(base::check_http_url(settings.url));
  return std::make_unique<Slack>(settings.url);
}

}  // namespace sinks::slack
