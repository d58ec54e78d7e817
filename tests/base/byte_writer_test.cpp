#include "base/byte_writer.h"

#include <gtest/gtest.h>

#include "base/text/scan.h"

namespace base {
namespace {

TEST(ByteWriter, AppendsAsTheStringItselfWould) {
  std::string written = "start";
  std::string wanted = written;
  for (size_t size = 0; size < 300; ++size) {
    const std::string piece(size, static_cast<char>('a' + size % 26));
    wanted += piece + ",-9223372036854775808";
    {
      ByteWriter out(written);
      out += piece;
      out += ',';
      out.append_number(INT64_MIN);
    }
    ASSERT_EQ(written, wanted);
  }
}

TEST(PlainPrefix, StopsAtTheFirstSpecialByteWhereverItIs) {
  for (const char special : {'"', '\\', '\0', '\x1f'}) {
    for (const char plain : {' ', '!', '#', ']', '\x80', '\xff'}) {
      for (size_t at = 0; at < 20; ++at) {
        std::string text(20, plain);
        text[at] = special;
        ASSERT_EQ(plain_prefix(text, ' ', '"'), at);
      }
    }
  }
}

}  // namespace
}  // namespace base
