#pragma once

#include <filesystem>
#include <string_view>

#include "base/result.h"

namespace base {

/// A new folder under the system's temporary folder, removed with all that it holds on destruction.
class TempDir {
 public:
  static Result<TempDir> create(std::string_view prefix);

  TempDir(TempDir&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  explicit TempDir(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace base
