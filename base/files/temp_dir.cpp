#include "base/files/temp_dir.h"

#include <cstdlib>

#include "base/text/text.h"

namespace base {

Result<TempDir> TempDir::create(std::string_view prefix) {
  const char* root = std::getenv("TMPDIR");
  std::string path = fmt::format("{}/{}-XXXXXX", root != nullptr && *root != '\0' ? root : "/tmp", prefix);
  if (::mkdtemp(path.data()) == nullptr) {
    return fail("cannot create {}: {}", path, errno_text(errno)).fix("set TMPDIR to a writable folder");
  }
  return TempDir(path);
}

TempDir::~TempDir() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace base
