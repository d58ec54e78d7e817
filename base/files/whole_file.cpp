#include "base/files/whole_file.h"

#include <cstdio>
#include <memory>

#include "base/text/text.h"

namespace base {
namespace {

using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

}  // namespace

Result<std::string> read_file(const std::filesystem::path& path, size_t enough) {
  const Stream file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string content;
  char block[16384];
  while (file && content.size() <= enough && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    content.append(block, std::fread(block, 1, sizeof block, file.get()));
  }
  if (!file || std::ferror(file.get()) != 0) return fail("cannot read {}: {}", path.string(), errno_text(errno));
  return content;
}

Result<> write_file(const std::filesystem::path& path, std::string_view content) {
  const Stream file(std::fopen(path.c_str(), "wbe"), std::fclose);
  if (!file || (!content.empty() && std::fwrite(content.data(), content.size(), 1, file.get()) != 1) ||
      std::fflush(file.get()) != 0) {
    return fail("cannot write {}: {}", path.string(), errno_text(errno));
  }
  return {};
}

}  // namespace base
