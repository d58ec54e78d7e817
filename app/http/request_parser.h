#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace app {

/// The request line and the headers of an HTTP request.
struct RequestHead {
  std::string method;
  std::string path;                            ///< Decoded.
  std::string query;                           ///< Still percent-encoded.
  std::map<std::string, std::string> headers;  ///< By name in lower case. Of a repeated header, the first.
  std::optional<uint64_t> content_length;
  std::string encoded_path;  ///< In which a slash within a segment differs from one between two.

  /// Empty if the request has none.
  [[nodiscard]] std::string header(std::string_view name) const;
  [[nodiscard]] bool may_have_body() const {
    if (method == "DELETE") return content_length || headers.contains("transfer-encoding");
    return method != "GET" && method != "HEAD";
  }
};

/// Parses the head of one request as its bytes arrive, with Boost.Beast. It does no I/O.
class RequestParser {
 public:
  static constexpr size_t kMaxHeadBytes = 64 << 10;
  /// Of the URL, and of each header.
  static constexpr size_t kMaxLineBytes = 8 << 10;

  enum class State { kIncomplete, kComplete, kMalformed, kUrlTooLong, kHeadTooLarge };

  RequestParser();
  ~RequestParser();

  /// Removes what it has parsed from the front of `input`. While the head is incomplete, append to the rest and call
  /// again. Once it is complete, the rest is the start of the body.
  State parse(std::string& input);

  /// What has been parsed so far.
  [[nodiscard]] const RequestHead& head() const;

 private:
  class Beast;
  std::unique_ptr<Beast> beast_;
  size_t parsed_bytes_ = 0;
};

/// What follows a status code in a reply's first line, such as "Not Found".
std::string_view reason_phrase(int status);

}  // namespace app
