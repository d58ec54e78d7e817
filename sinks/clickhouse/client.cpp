#include "sinks/clickhouse/client.h"

#include <algorithm>
#include <array>

#include "base/net/url.h"
#include "base/text/text.h"
#include "sinks/clickhouse/value_decoder.h"

namespace sinks::clickhouse {
namespace {

using base::Result;

constexpr size_t kInsertsAtOnce = 4;

/// These override whatever the server or the login's profile has. Without the first two, an error can follow status
/// 200.
constexpr std::string_view kCommonSettings =
    "/?wait_end_of_query=1&send_progress_in_http_headers=0&async_insert=0&select_sequential_consistency=1"
    "&timeout_overflow_mode=throw";
constexpr std::string_view kQuerySettings =
    "&default_format=RowBinary&use_query_cache=0&max_query_size=16777216&read_overflow_mode=throw"
    "&result_overflow_mode=throw";
/// With the first three, a row is stored as it is or not at all. A first copy has rows for every partition.
constexpr std::string_view kInsertSettings =
    "&input_format_null_as_default=0&input_format_skip_unknown_fields=0&input_format_with_types_use_header=1"
    "&max_partitions_per_insert_block=0";

constexpr std::string_view kLoginFix = "check the user and the password in the sink's URL";
constexpr std::string_view kProfileFix = "give the sink a login that may write, and change the settings of its queries";
constexpr std::string_view kChangedTableFix =
    "if one of the sink's own tables was altered, drop that table, and the sink builds it again";

struct LastingError {
  int code;
  std::string_view fix;
};

/// The errors that stay until someone acts. Any other, such as too many parts or too little memory, may pass.
constexpr auto kLastingErrors = std::to_array<LastingError>({
    {8, kChangedTableFix},                    // THERE_IS_NO_COLUMN
    {10, kChangedTableFix},                   // NOT_FOUND_COLUMN_IN_BLOCK
    {15, ""},                                 // DUPLICATE_COLUMN
    {16, kChangedTableFix},                   // NO_SUCH_COLUMN_IN_TABLE
    {36, ""},                                 // BAD_ARGUMENTS
    {43, ""},                                 // ILLEGAL_TYPE_OF_ARGUMENT
    {44, ""},                                 // ILLEGAL_COLUMN
    {47, kChangedTableFix},                   // UNKNOWN_IDENTIFIER
    {48, ""},                                 // NOT_IMPLEMENTED
    {53, kChangedTableFix},                   // TYPE_MISMATCH
    {62, ""},                                 // SYNTAX_ERROR
    {69, ""},                                 // ARGUMENT_OUT_OF_BOUND, as for a name that is too long
    {80, ""},                                 // INCORRECT_QUERY
    {115, ""},                                // UNKNOWN_SETTING
    {117, kChangedTableFix},                  // INCORRECT_DATA
    {164, kProfileFix},                       // READONLY
    {167, ""},                                // TOO_DEEP_AST
    {168, ""},                                // TOO_BIG_AST
    {192, kLoginFix},                         // UNKNOWN_USER
    {193, kLoginFix},                         // WRONG_PASSWORD
    {194, kLoginFix},                         // REQUIRED_PASSWORD
    {392, kProfileFix},                       // QUERY_IS_PROHIBITED
    {452, kProfileFix},                       // SETTING_CONSTRAINT_VIOLATION
    {497, "grant that to the sink's login"},  // ACCESS_DENIED
    {516, kLoginFix},                         // AUTHENTICATION_FAILED
    {630, "drop what depends on it"},         // HAVE_DEPENDENT_OBJECTS
});

/// Zero if the body does not start as the server's errors do.
int code_in(std::string_view body) {
  constexpr std::string_view kStart = "Code: ";
  if (!body.starts_with(kStart)) return 0;
  body.remove_prefix(kStart.size());
  return base::parse_number<int>(body.substr(0, body.find('.'))).value_or(0);
}

base::Failure foreign_reply(int status) {
  if (status >= 500 || status == 408 || status == 429)
    return base::transient("ClickHouse answered with status {}", status);
  if (status == 401 || status == 403)
    return base::fail("ClickHouse refused the login with status {}", status).fix("{}", kLoginFix);
  return base::fail("the server answered with status {}, and not as ClickHouse does", status)
      .fix("give the port of its HTTP interface, which is 8123 by default, or 8443 with https");
}

}  // namespace

Result<ServerUrl> ServerUrl::parse(const std::string& text) {
  const std::optional<base::Url> url = base::Url::parse(text);
  const auto refuse = [](std::string_view why) {
    return base::bad_usage("{}", why).fix("write one such as https://USER:PASSWORD@HOST:8443/DATABASE");
  };
  if (!url || !url->is_http()) return refuse("not the URL of ClickHouse's HTTP interface");
  if (text.find_first_of("?#") != std::string::npos) return refuse("the URL cannot have a ? or a #");
  std::string_view path = std::string_view(url->path).substr(1);
  if (path.ends_with('/')) path.remove_suffix(1);
  if (path.contains('/')) return refuse("the URL's path must be just the name of a database");
  return ServerUrl{text.substr(0, text.find('/', text.find("://") + 3)),
                   path.empty() ? "default" : base::percent_decoded(path)};
}

base::Error error_of_reply(const base::HttpReply& reply) {
  constexpr size_t kShownBytes = 500;
  const int code = code_in(reply.body);
  if (code == 0) return foreign_reply(reply.status).error();
  const std::string_view line = std::string_view(reply.body).substr(0, reply.body.find('\n'));
  const auto* lasting = std::ranges::find(kLastingErrors, code, &LastingError::code);
  const bool lasts = lasting != kLastingErrors.end();
  return {lasts ? base::ErrorKind::kPermanent : base::ErrorKind::kTransient,
          "ClickHouse says: " + base::abbreviate(line, kShownBytes), std::string(lasts ? lasting->fix : "")};
}

Result<> Client::judge(const base::HttpReply& reply) {
  if (reply.status == 200) return {};
  last_code_ = code_in(reply.body);
  return base::Failure(error_of_reply(reply));
}

Result<std::string> Client::run(std::string sql, std::string_view settings) {
  last_code_ = 0;
  WT_ASSIGN(base::HttpReply reply,
            endpoint_->call({.method = "POST",
                             .url = fmt::format("{}{}{}", kCommonSettings, kQuerySettings, settings),
                             .headers = {{"Content-Type", "text/plain"}},
                             .body = std::move(sql)}));
  WT_TRY(judge(reply));
  return std::move(reply.body);
}

Result<Client::Rows> Client::select(std::string sql, size_t columns) {
  WT_ASSIGN(const std::string body, run(std::move(sql)));
  Rows rows;
  base::ByteReader in(body);
  while (!in.rest().empty()) {
    for (std::string& value : rows.emplace_back(columns)) value = take_binary_string(in);
  }
  if (!in.ok()) return foreign_reply(200);
  return rows;
}

Result<> Client::insert(std::vector<Insert> inserts) {
  last_code_ = 0;
  std::vector<base::HttpRequest> requests;
  for (Insert& insert : inserts) {
    std::string url = fmt::format("{}{}&query=", kCommonSettings, kInsertSettings);
    base::append_percent_encoded(url, insert.sql + " FORMAT RowBinaryWithNamesAndTypes");
    requests.push_back(
        {"POST", std::move(url), {{"Content-Type", "application/octet-stream"}}, std::move(insert.body)});
  }
  WT_ASSIGN(const std::vector<base::HttpReply> replies, endpoint_->call_all(std::move(requests), kInsertsAtOnce));
  for (const base::HttpReply& reply : replies) {
    WT_TRY(judge(reply));
    // An insert has no result, so this is an error that came after the status was sent.
    if (!reply.body.empty()) {
      const std::string_view said =
          std::string_view(reply.body).substr(std::min(reply.body.find("Code: "), reply.body.size()));
      if (code_in(said) == 0) return base::transient("ClickHouse did not confirm an insert");
      return judge({.status = 500, .body = std::string(said)});
    }
  }
  return {};
}

}  // namespace sinks::clickhouse
