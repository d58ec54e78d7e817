#pragma once

#include <atomic>

#include "base/files/disk.h"

namespace broker {

/// The real disk, with syncs that a test can count, hold up and fail.
class GatedDisk final : public base::Disk {
 public:
  using Opened = base::Result<std::shared_ptr<base::File>>;

  Opened open(const std::string& path) override { return wrap(real_.open(path)); }
  Opened create(const std::string& path) override { return wrap(real_.create(path)); }
  base::Result<> create_folder(const std::string& path) override { return real_.create_folder(path); }
  base::Result<std::vector<std::string>> list(const std::string& folder) override { return real_.list(folder); }
  base::Result<> rename(const std::string& from, const std::string& to) override { return real_.rename(from, to); }
  base::Result<> remove(const std::string& path) override { return real_.remove(path); }
  base::Result<> sync_folder(const std::string& path) override { return real_.sync_folder(path); }

  void hold_syncs() { held_ = true; }
  void release_syncs() {
    held_ = false;
    held_.notify_all();
  }

  std::atomic<bool> sync_fails = false;
  std::atomic<int> syncs = 0;
  std::atomic<int> batches_written = 0;

 private:
  class GatedFile final : public base::File {
   public:
    GatedFile(GatedDisk& disk, std::shared_ptr<base::File> real) : disk_(disk), real_(std::move(real)) {}

    base::Result<> read_at(uint64_t position, std::span<char> into) override { return real_->read_at(position, into); }
    base::Result<> truncate(uint64_t size) override { return real_->truncate(size); }
    base::Result<uint64_t> size() override { return real_->size(); }
    [[nodiscard]] int descriptor() const override { return real_->descriptor(); }

    base::Result<> write_at(uint64_t position, std::initializer_list<std::string_view> parts) override {
      if (position > 0) ++disk_.batches_written;
      return real_->write_at(position, parts);
    }

    base::Result<> sync() override {
      ++disk_.syncs;
      disk_.held_.wait(true);
      return disk_.sync_fails ? base::fail("input/output error") : real_->sync();
    }

   private:
    GatedDisk& disk_;
    std::shared_ptr<base::File> real_;
  };

  Opened wrap(const Opened& file) { return file ? Opened(std::make_shared<GatedFile>(*this, *file)) : file; }

  base::Disk& real_ = base::local_disk();
  std::atomic<bool> held_ = false;
};

}  // namespace broker
