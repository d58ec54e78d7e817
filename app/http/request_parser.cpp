#include "app/http/request_parser.h"

// Boost is slow to compile, so no other file includes it.
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

#include <algorithm>

#include "base/net/url.h"
#include "base/text/text.h"

namespace app {

namespace beast = boost::beast;

std::string RequestHead::header(std::string_view name) const {
  const auto found = headers.find(base::to_lower(name));
  return found == headers.end() ? "" : found->second;
}

class RequestParser::Beast final : public beast::http::basic_parser<true> {
 public:
  Beast() {
    header_limit(kMaxHeadBytes);
    // The body's size is checked later, once the sender is authenticated.
    body_limit(UINT64_MAX);
  }

  RequestHead head;
  size_t url_bytes = 0;

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  void on_request_impl(beast::http::verb verb, Text method, Text target, int /*version*/, Code& code) override {
    if (verb == beast::http::verb::unknown) code = beast::http::error::bad_method;
    head.method = std::string(method);
    url_bytes = target.size();
    // Any other target, such as * or a whole URL, is left without a path and so matches no route.
    if (!target.starts_with('/')) return;
    if (const std::optional<base::Url> url = base::Url::parse("http://localhost" + std::string(target))) {
      head.path = base::percent_decoded(url->path);
      head.encoded_path = url->path;
      head.query = url->query;
    }
  }

  void on_field_impl(beast::http::field /*field*/, Text name, Text value, Code& code) override {
    if (name.size() + value.size() > kMaxLineBytes) code = beast::http::error::bad_value;
    head.headers.try_emplace(base::to_lower({name.data(), name.size()}), value.data(), value.size());
  }

  void on_header_impl(Code& /*code*/) override {
    if (const auto length = content_length()) head.content_length = *length;
  }

  // Parsing stops where the head ends, so these have nothing to do.
  void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/, Code& /*code*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, Code& /*code*/) override {}
  size_t on_body_impl(Text /*body*/, Code& /*code*/) override { return 0; }
  void on_chunk_header_impl(uint64_t /*size*/, Text /*extensions*/, Code& /*code*/) override {}
  size_t on_chunk_body_impl(uint64_t /*left*/, Text /*body*/, Code& /*code*/) override { return 0; }
  void on_finish_impl(Code& /*code*/) override {}
};

RequestParser::RequestParser() : beast_(std::make_unique<Beast>()) {}
RequestParser::~RequestParser() = default;

RequestParser::State RequestParser::parse(std::string& input) {
  const size_t offered = std::min(input.size(), kMaxHeadBytes - parsed_bytes_);
  beast::error_code code;
  const size_t parsed = beast_->put(boost::asio::const_buffer(input.data(), offered), code);
  const bool is_full = parsed_bytes_ + offered == kMaxHeadBytes;
  input.erase(0, parsed);
  parsed_bytes_ += parsed;
  if (beast_->url_bytes > kMaxLineBytes) return State::kUrlTooLong;
  if (!code && beast_->is_header_done()) return State::kComplete;
  if (code && code != beast::http::error::need_more && code != beast::http::error::header_limit)
    return State::kMalformed;
  return is_full ? State::kHeadTooLarge : State::kIncomplete;
}

const RequestHead& RequestParser::head() const { return beast_->head; }

std::string_view reason_phrase(int status) {
  const beast::string_view phrase = beast::http::obsolete_reason(beast::http::int_to_status(status));
  return {phrase.data(), phrase.size()};
}

}  // namespace app
