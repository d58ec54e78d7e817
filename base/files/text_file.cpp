#include "base/files/text_file.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/ostreamwrapper.h>

#include <algorithm>
#include <sstream>

#include "base/files/whole_file.h"

namespace base {
namespace {

constexpr size_t kMaxTextFileBytes = 16 << 20;

}  // namespace

Result<std::string> read_text_file(const std::filesystem::path& path) {
  Result<std::string> bytes = read_file(path, kMaxTextFileBytes);
  if (!bytes) return bad_usage("{}", bytes.error().message).fix("give the path of a file that this user can read");
  if (bytes->size() > kMaxTextFileBytes) {
    return bad_usage("{} is larger than {} MiB", path.string(), kMaxTextFileBytes >> 20)
        .fix("check that it is the right file");
  }
  // The decoder reads until a NUL character, which takes up to four bytes in these encodings.
  const size_t size = bytes->size();
  bytes->append(4, '\0');
  rapidjson::MemoryStream memory(bytes->data(), bytes->size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> characters(memory);
  std::ostringstream output;
  rapidjson::OStreamWrapper utf8(output);
  bool valid = true;
  while (valid && characters.Peek() != 0)
    valid = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>::Transcode(characters, utf8);
  std::string text = std::move(output).str();
  if (!valid || memory.Tell() <= size) {
    return bad_usage("{}:{}: this line is not valid UTF-8 or UTF-16 text", path.string(),
                     std::ranges::count(text, '\n') + 1)
        .fix("save the file as UTF-8");
  }
  return text;
}

}  // namespace base
