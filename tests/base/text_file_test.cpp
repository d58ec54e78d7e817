#include "base/files/text_file.h"

#include <gmock/gmock.h>

#include "base/files/temp_dir.h"
#include "base/files/whole_file.h"
#include "tests/support/expect.h"

namespace base {
namespace {

using namespace std::string_literals;

Result<std::string> read_saved(const std::string& bytes) {
  const TempDir folder = support::must(TempDir::create("waltide-text"));
  support::must(write_file(folder.path() / "a.txt", bytes));
  return read_text_file(folder.path() / "a.txt");
}

TEST(TextFile, IsUtf8WithoutAMarkHoweverShort) {
  for (const std::string& bytes : {""s, "\xef\xbb\xbf"s, "\xff\xfe"s, "\xfe\xff"s})
    EXPECT_EQ(support::must(read_saved(bytes)), "");
  for (const std::string& bytes : {"z"s, "\xef\xbb\xbfz"s, "\xff\xfez\0"s, "\xfe\xff\0z"s})
    EXPECT_EQ(support::must(read_saved(bytes)), "z");
  for (const char* text : {"ab", "abc", "é", "é🙂\n"}) EXPECT_EQ(support::must(read_saved(text)), text);
  EXPECT_EQ(support::must(read_saved("\xff\xfe\x3d\xd8\x42\xde")), "🙂");
}

TEST(TextFile, IsRefusedIfItHasANulOrHalfACharacter) {
  for (const std::string& bytes : {"one\ntwo\0three"s, "one\ntwo\0"s, "one\ncaf\xc3"s, "\xff\xfe\n\0\x3d\xd8"s})
    EXPECT_THAT(support::error_of(read_saved(bytes)), testing::HasSubstr("a.txt:2: this line is not valid"));
}

}  // namespace
}  // namespace base
