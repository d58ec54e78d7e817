#include "base/files/disk.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <filesystem>

#include "base/files/descriptor.h"
#include "base/files/disk_calls.h"
#include "base/text/text.h"

namespace base {
namespace {

Failure refused(std::string_view action, const std::string& path, int code = errno) {
  if (code == ENOSPC || code == EDQUOT || code == EIO || code == EROFS || code == EMFILE || code == ENFILE)
    note_disk_refusal(code);
  Failure failure = fail("cannot {} {}: {}", action, path, errno_text(code));
  if (code == ENOSPC || code == EDQUOT) return std::move(failure).fix("free some space on that disk");
  if (code == EMFILE || code == ENFILE) return std::move(failure).fix("raise the limit on open files (ulimit -n)");
  if (code == EACCES) return std::move(failure).fix("run as the user that owns it");
  return failure;
}

class LocalFile final : public File {
 public:
  LocalFile(Descriptor descriptor, std::string path) : descriptor_(std::move(descriptor)), path_(std::move(path)) {
    ++open_count;
  }
  ~LocalFile() override { --open_count; }

  static inline std::atomic<size_t> open_count = 0;  ///< Of those that are open.

  Result<> read_at(uint64_t position, std::span<char> into) override {
    while (!into.empty()) {
      const ssize_t count = ::pread(descriptor(), into.data(), into.size(), static_cast<off_t>(position));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return refused("read", path_);
      if (count == 0) return fail("cannot read {}: it ends before byte {}", path_, position);
      into = into.subspan(count);
      position += count;
    }
    return {};
  }

  Result<> write_at(uint64_t position, std::initializer_list<std::string_view> parts) override {
    const DiskCall call;
    std::vector<iovec> rest;
    rest.reserve(parts.size());
    for (const std::string_view part : parts) {
      if (!part.empty()) rest.push_back({const_cast<char*>(part.data()), part.size()});
    }
    while (!rest.empty()) {
      ssize_t count = ::pwritev(descriptor(), rest.data(), static_cast<int>(rest.size()), static_cast<off_t>(position));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) return refused("write", path_);
      position += count;
      while (count > 0) {
        iovec& first = rest.front();
        const size_t step = std::min<size_t>(count, first.iov_len);
        first = {static_cast<char*>(first.iov_base) + step, first.iov_len - step};
        count -= static_cast<ssize_t>(step);
        if (first.iov_len == 0) rest.erase(rest.begin());
      }
    }
    return {};
  }

  Result<> truncate(uint64_t size) override {
    if (::ftruncate(descriptor(), static_cast<off_t>(size)) != 0) return refused("truncate", path_);
    return {};
  }

  Result<> sync() override {
    const DiskCall call;
    if (::fdatasync(descriptor()) != 0) return refused("sync", path_);
    return {};
  }

  Result<uint64_t> size() override {
    struct stat status{};
    if (::fstat(descriptor(), &status) != 0) return refused("measure", path_);
    return status.st_size;
  }

  [[nodiscard]] int descriptor() const override { return descriptor_.get(); }

 private:
  Descriptor descriptor_;
  std::string path_;
};

class LocalDisk final : public Disk {
 public:
  Result<std::shared_ptr<File>> open(const std::string& path) override { return open_with(path, 0); }
  Result<std::shared_ptr<File>> create(const std::string& path) override { return open_with(path, O_CREAT | O_TRUNC); }

  Result<> create_folder(const std::string& path) override {
    if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return refused("create", path);
    return {};
  }

  Result<std::vector<std::string>> list(const std::string& folder) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error && error.value() != ENOENT) return refused("list", folder, error.value());
    std::ranges::sort(names);
    return names;
  }

  Result<> rename(const std::string& from, const std::string& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) return refused("rename", from);
    return {};
  }

  Result<> remove(const std::string& path) override {
    std::error_code error;
    std::filesystem::remove_all(path, error);
    if (error) return refused("remove", path, error.value());
    return {};
  }

  Result<> sync_folder(const std::string& path) override {
    const DiskCall call;
    const Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder || ::fsync(folder.get()) != 0) return refused("sync", path);
    return {};
  }

  /// Half of the limit is for connections, and files that are being written or sent cannot be closed.
  [[nodiscard]] bool is_short_of_descriptors() const override {
    constexpr size_t kAlwaysFew = 128;
    rlimit limit{};
    return LocalFile::open_count > kAlwaysFew && ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           LocalFile::open_count > limit.rlim_cur / 8;
  }

 private:
  static Result<std::shared_ptr<File>> open_with(const std::string& path, int flags) {
    Descriptor descriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC | flags, 0600));
    if (!descriptor) return refused("open", path);
    return std::make_shared<LocalFile>(std::move(descriptor), path);
  }
};

}  // namespace

Result<std::string> FileRange::read() const {
  std::string bytes(size, '\0');
  if (size > 0) WT_TRY(file->read_at(position, bytes));
  return bytes;
}

Result<std::string> Disk::read_whole(const std::string& path) {
  WT_ASSIGN(const auto file, open(path));
  WT_ASSIGN(const uint64_t size, file->size());
  return FileRange{file, 0, size}.read();
}

Result<> Disk::replace(const std::string& path, std::string_view content) {
  const std::string draft = path + ".new";
  WT_ASSIGN(const auto file, create(draft));
  WT_TRY(file->write_at(0, {content}));
  WT_TRY(file->sync());
  WT_TRY(rename(draft, path));
  return sync_folder(parent_of(path));
}

Disk& local_disk() {
  static LocalDisk disk;
  return disk;
}

std::string parent_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

}  // namespace base
