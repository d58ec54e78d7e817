#pragma once

#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>

#include "base/files/disk.h"

namespace broker {

/// A disk in memory that forgets what was not synced. For one thread.
class FakeDisk final : public base::Disk {
 public:
  base::Result<std::shared_ptr<base::File>> open(const std::string& path) override;
  base::Result<std::shared_ptr<base::File>> create(const std::string& path) override;
  base::Result<> create_folder(const std::string& path) override;
  base::Result<std::vector<std::string>> list(const std::string& folder) override;
  base::Result<> rename(const std::string& from, const std::string& to) override;
  base::Result<> remove(const std::string& path) override;
  base::Result<> sync_folder(const std::string& path) override;

  /// Only what was synced survives. With `luck`, so may any unsynced sector, size or name.
  void lose_power(std::mt19937_64* luck = nullptr);
  /// Changes a file in place, as a failing medium would.
  void flip_byte(const std::string& path, size_t position, uint8_t bits = 0x40);
  /// The paths that end in `suffix`.
  [[nodiscard]] std::vector<std::string> files(std::string_view suffix) const;

  bool full = false;        ///< A write that would grow a file gets half way.
  bool sync_fails = false;  ///< And, as on Linux, the data stays readable but is not written by later syncs.
  /// Every change fails once this many more have been made, as if the process had died.
  size_t changes_left = SIZE_MAX;

  size_t syncs = 0;
  size_t bytes_read = 0;
  size_t open_files = 0;

 private:
  class Handle;

  struct Content {
    std::string cached;
    std::string stored;
    std::set<size_t> dirty_sectors;
  };
  /// By path. Null for a folder.
  using Names = std::map<std::string, std::shared_ptr<Content>>;

  base::Result<> spend_change();

  Names names_;
  Names stored_names_;
};

}  // namespace broker
