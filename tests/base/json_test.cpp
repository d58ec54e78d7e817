#include "base/text/json.h"

#include <map>

#include "base/postgres/connection.h"
#include "base/text/encoding.h"
#include "tests/support/expect.h"

namespace base {
namespace {

using support::must;

TEST(Json, KeepsDigitsAndOrder) {
  const std::string text = R"({"z":18446744073709551617,"a":[-0,1.50,1e+308,null,true],"s":"é\n"})";
  EXPECT_EQ(must(Json::parse(text)).dump(), text);
  EXPECT_EQ(must(Json::parse(" 7 ")).integer(), 7);
}

TEST(Json, RefusesWhatIsNotExactlyOneValue) {
  for (const char* text : {"", "{", "1,2", "1],[2", "1]]", "{} x", "nul", "1x", "01", "1.", "-inf", "1e", "\"\xff\""})
    EXPECT_FALSE(Json::parse(text)) << text;
  EXPECT_FALSE(Json::parse(std::string(5000, '[') + std::string(5000, ']')));
}

TEST(Json, EscapesEachSpecialByteAtEveryPlaceInAWord) {
  for (int byte = 0; byte < 128; ++byte) {
    for (size_t place = 0; place < 17; ++place) {
      const std::string text = std::string(place, 'a') + static_cast<char>(byte) + "ü" + std::string(9, 'b');
      ASSERT_EQ(must(Json::parse(Json(text).dump())).text(), text) << byte;
    }
  }
}

TEST(Encoding, Base64HandlesEachPadding) {
  for (const auto& [bytes, text] :
       std::map<std::string, std::string>{{"", ""}, {"f", "Zg=="}, {"fo", "Zm8="}, {"foo", "Zm9v"}}) {
    std::string encoded;
    std::string decoded;
    append_base64(encoded, bytes);
    EXPECT_EQ(encoded, text);
    EXPECT_TRUE(append_from_base64(decoded, text));
    EXPECT_EQ(decoded, bytes);
  }
  std::string out;
  for (const char* bad : {"Zg=", "Z===", "Zg=a", "!!!!"}) EXPECT_FALSE(append_from_base64(out, bad)) << bad;
}

TEST(PostgresUrl, NeverShowsThePassword) {
  EXPECT_EQ(must(pg::describe_url("postgresql://app:p%40ss@db:5433/shop")), "db:5433/shop");
  EXPECT_EQ(pg::public_url("host=db dbname='my shop' password='a b'"), "dbname=my\\ shop host=db");
  EXPECT_EQ(must(pg::describe_url("postgresql://db:1/shop?user=me@example")), "db:1/shop");
  for (const char* password : {"hunter%zz", "12/hunter", "x@hunter", "a/b?hunter", "ab/hunter="}) {
    const std::string error = support::error_of(pg::describe_url(fmt::format("postgresql://app:{}@db/shop", password)));
    EXPECT_TRUE(error.contains("percent-encoded") && !error.contains("hunter")) << error;
  }
}

}  // namespace
}  // namespace base
