#include "base/net/url.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace {

std::string parts_of(std::string_view text) {
  const std::optional<base::Url> url = base::Url::parse(text);
  if (!url) return "refused";
  return fmt::format("{}|{}|{}|{}|{}|{}|{}", url->scheme, url->user, url->password, url->host, url->port.value_or(0),
                     url->path, url->query);
}

TEST(Urls, AreSplitIntoPartsThatStayEncoded) {
  EXPECT_EQ(parts_of("HTTPS://a%40b:p%2F@Host:8/x/../%20?k=%26#f"), "https|a%40b|p%2F|Host|8|/x/../%20|k=%26");
  EXPECT_EQ(parts_of("mysql://[::1]"), "mysql|||::1|0|/|");
}

TEST(Urls, AreRefusedIfMalformed) {
  using namespace std::string_view_literals;
  for (const auto bad : {""sv, "host/path"sv, "http://"sv, "http://h:99999"sv, "http://h/a b"sv, "http://h\0x"sv})
    EXPECT_EQ(parts_of(bad), "refused") << bad;
  EXPECT_FALSE(base::check_http_url("ftp://host/"));
}

TEST(Urls, PercentEncodingComesBack) {
  const std::string text("a b/%\0\xff", 7);
  std::string encoded;
  base::append_percent_encoded(encoded, text);
  EXPECT_EQ(encoded, "a%20b%2F%25%00%FF");
  EXPECT_EQ(base::percent_decoded(encoded), text);
  EXPECT_EQ(base::percent_decoded("100%+%4"), "100%+%4");
  EXPECT_EQ(base::basic_credentials("http://a:%62@h"), "YTpi");
}

}  // namespace
