#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace base {

/// An open file. Any thread may call it. It stays readable after it has been removed.
class File {
 public:
  virtual ~File() = default;

  /// Fills `into` from `position`. Reading past the end is an error.
  virtual Result<> read_at(uint64_t position, std::span<char> into) = 0;
  /// Writes `parts` end to end. After an error, any prefix of them may have been written.
  virtual Result<> write_at(uint64_t position, std::initializer_list<std::string_view> parts) = 0;
  virtual Result<> truncate(uint64_t size) = 0;
  /// Makes the content and size durable. After an error the unsynced data may be gone for good, and a second call
  /// can succeed all the same.
  virtual Result<> sync() = 0;
  virtual Result<uint64_t> size() = 0;
  /// For sendfile. Negative on a simulated disk.
  [[nodiscard]] virtual int descriptor() const = 0;
};

/// A run of bytes in a file, which it keeps open.
struct FileRange {
  std::shared_ptr<File> file;
  uint64_t position = 0;
  uint64_t size = 0;

  [[nodiscard]] Result<std::string> read() const;
};

/// Everything that durable state needs of a file system, so that a simulated one can take its place. Any thread may
/// call it. Creating, renaming and removing are durable only after sync_folder on the parent.
class Disk {
 public:
  virtual ~Disk() = default;

  virtual Result<std::shared_ptr<File>> open(const std::string& path) = 0;
  /// Creates the file, or empties it if it exists.
  virtual Result<std::shared_ptr<File>> create(const std::string& path) = 0;
  /// The parent must exist. It is fine if the folder does.
  virtual Result<> create_folder(const std::string& path) = 0;
  /// The names in a folder, sorted. A missing folder has none.
  virtual Result<std::vector<std::string>> list(const std::string& folder) = 0;
  virtual Result<> rename(const std::string& from, const std::string& to) = 0;
  /// Removes a file, or a folder with all that it holds. It is fine if there is none.
  virtual Result<> remove(const std::string& path) = 0;
  virtual Result<> sync_folder(const std::string& path) = 0;
  /// Whether so many files are open that each should be closed as soon as it can be.
  [[nodiscard]] virtual bool is_short_of_descriptors() const { return false; }

  Result<std::string> read_whole(const std::string& path);
  /// Replaces a file durably. A crash leaves the old content or the new.
  Result<> replace(const std::string& path, std::string_view content);
};

/// The machine's own file system.
Disk& local_disk();

/// `path` without its last name.
std::string parent_of(const std::string& path);

}  // namespace base
