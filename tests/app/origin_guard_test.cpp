#include "app/http/origin_guard.h"

#include <gmock/gmock.h>

namespace {

using Headers = std::map<std::string, std::string>;
using testing::HasSubstr;

constexpr const char* kBrowser = "Mozilla/5.0";

/// The guard only reads headers, so nothing here opens a connection.
std::string verdict(const std::string& listen, Headers headers, std::string_view method = "GET",
                    std::string_view path = "/v1/topics") {
  const app::OriginGuard guard(listen, {" Waltide.Example ", ""});
  const auto refusal = guard.refusal({method, path, [&](const char* name) { return headers[name]; }});
  return refusal ? refusal->text() : "served";
}

TEST(OriginGuard, ServesCommandsAndTheConsoleItself) {
  EXPECT_EQ(verdict("127.0.0.1", {}), "served");
  for (const std::string host : {"127.0.0.1:8470", "localhost:1", "LOCALHOST.", "[::1]:8470", "waltide.example:443"}) {
    EXPECT_EQ(verdict("127.0.0.1", {{"Host", host}}), "served") << host;
    EXPECT_EQ(verdict("0.0.0.0", {{"Host", host}, {"User-Agent", kBrowser}, {"Origin", "http://" + host}}, "POST"),
              "served");
  }
  for (const char* site : {"same-origin", "none"}) {
    EXPECT_EQ(verdict("127.0.0.1", {{"Host", "localhost"}, {"Sec-Fetch-Site", site}}), "served");
  }
}

TEST(OriginGuard, RefusesANameThatAnotherSiteCouldPointHere) {
  for (const char* host : {"other.example", "localhost.other.example", "127.0.0.1.other.example", "xlocalhost"}) {
    EXPECT_THAT(verdict("127.0.0.1", {{"Host", host}}), HasSubstr("--http-names")) << host;
    EXPECT_THAT(verdict("0.0.0.0", {{"Host", host}, {"User-Agent", kBrowser}}), HasSubstr("--http-names")) << host;
  }
  EXPECT_THAT(
      verdict("0.0.0.0", {{"Host", "other.example"}, {"Connection", "keep-alive"}, {"Accept-Encoding", "gzip"}}),
      HasSubstr("--http-names"));
}

TEST(OriginGuard, LetsMonitorsAskForHealthAndStatusUnderAnyName) {
  for (const char* path : {"/healthz", "/readyz", "/v1/health", "/v1/status"}) {
    EXPECT_EQ(verdict("127.0.0.1", {{"Host", "other.example"}, {"User-Agent", "curl/7.88.1"}}, "GET", path), "served");
  }
  const Headers page = {{"Host", "other.example"}, {"User-Agent", kBrowser}};
  EXPECT_EQ(verdict("127.0.0.1", page, "GET", "/readyz"), "served");
  EXPECT_THAT(verdict("127.0.0.1", page, "GET", "/v1/status"), HasSubstr("--http-names"));
}

TEST(OriginGuard, LetsProgramsOnANetworkUseAnyName) {
  EXPECT_EQ(verdict("0.0.0.0", {{"Host", "node1.example"}, {"User-Agent", "curl/7.88.1"}}), "served");
  EXPECT_EQ(verdict("0.0.0.0", {{"Host", "node1.example"}, {"User-Agent", "Prometheus"}, {"Accept-Encoding", "gzip"}}),
            "served");
}

TEST(OriginGuard, RefusesPagesOfOtherOrigins) {
  for (const char* origin : {"http://other.example", "http://localhost:3000", "null", "http://localhost:84700"}) {
    EXPECT_THAT(verdict("127.0.0.1", {{"Host", "localhost:8470"}, {"Origin", origin}}, "POST"),
                HasSubstr("another site"))
        << origin;
  }
  for (const char* site : {"cross-site", "same-site"}) {
    EXPECT_THAT(verdict("127.0.0.1", {{"Host", "localhost"}, {"Sec-Fetch-Site", site}}), HasSubstr("another site"));
  }
}

TEST(OriginGuard, LetsALinkOpenTheConsoleButNothingElse) {
  Headers link = {{"Host", "localhost"}, {"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Dest", "document"}};
  EXPECT_EQ(verdict("127.0.0.1", link, "GET", "/"), "served");
  EXPECT_THAT(verdict("127.0.0.1", link, "GET", "/v1/status"), HasSubstr("another site"));
  EXPECT_THAT(verdict("127.0.0.1", link, "POST", "/"), HasSubstr("another site"));
  link["Sec-Fetch-Dest"] = "iframe";
  EXPECT_THAT(verdict("127.0.0.1", link, "GET", "/"), HasSubstr("another site"));
}

}  // namespace
