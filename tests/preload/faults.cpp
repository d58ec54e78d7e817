// Stands between a process and the C library, through LD_PRELOAD, to cause the faults that otherwise need root.
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <threads.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/preload/levers.h"

namespace {

constexpr long kSecond = 1'000'000'000;
constexpr long kSlice = 20'000'000;
constexpr off_t kBlock = 512;

preload::Levers at_rest;
preload::Levers* levers = &at_rest;

[[gnu::constructor]] void map_levers() {
  const int file = ::open(std::getenv(preload::kLeversVariable), O_RDWR | O_CLOEXEC);
  void* shared = ::mmap(nullptr, sizeof(preload::Levers), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (shared == MAP_FAILED) std::abort();
  levers = static_cast<preload::Levers*>(shared);
  ::close(file);
}

bool is_in_folder(int file) {
  char link[32];
  char path[sizeof levers->folder] = {};
  std::snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return ::readlink(link, path, sizeof path - 1) > 0 &&
         std::strncmp(path, levers->folder, std::strlen(levers->folder)) == 0;
}

int refuse(int code) {
  ++levers->refusals;
  errno = code;
  return -1;
}

/// Blocks that a file already has can be written on a full disk. A `position` below zero is the file's end.
bool lacks_room(int file, off_t position, size_t size) {
  struct stat status{};
  if (!levers->disk_is_full || !is_in_folder(file) || ::fstat(file, &status) != 0) return false;
  return (position < 0 ? status.st_size : position) + static_cast<off_t>(size) > status.st_blocks * kBlock;
}

int sync_by(long call, int file) {
  while (levers->syncs_stall && is_in_folder(file)) ::usleep(1000);
  return levers->syncs_fail && is_in_folder(file) ? refuse(EIO) : static_cast<int>(::syscall(call, file));
}

/// Waits for a time of day as the kernel does, which is for longer if the clock is set back meanwhile.
int wait_until(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec& deadline) {
  timespec now{};
  ::syscall(SYS_clock_gettime, CLOCK_REALTIME, &now);
  const long left =
      (deadline.tv_sec - levers->clock_shift_seconds - now.tv_sec) * kSecond + deadline.tv_nsec - now.tv_nsec;
  const long end = now.tv_sec * kSecond + now.tv_nsec + (left < kSlice ? left : kSlice);
  const timespec until{end / kSecond, end % kSecond};
  const int outcome = ::pthread_cond_clockwait(condition, mutex, CLOCK_REALTIME, &until);
  return left > kSlice ? 0 : outcome;
}

}  // namespace

extern "C" {

ssize_t write(int file, const void* bytes, size_t size) {
  return lacks_room(file, -1, size) ? refuse(ENOSPC) : ::syscall(SYS_write, file, bytes, size);
}

ssize_t pwritev(int file, const iovec* pieces, int count, off_t position) {
  size_t size = 0;
  for (int index = 0; index < count; ++index) size += pieces[index].iov_len;
  return lacks_room(file, position, size) ? refuse(ENOSPC) : ::syscall(SYS_pwritev, file, pieces, count, position, 0);
}

int fallocate(int file, int mode, off_t position, off_t size) {
  return lacks_room(file, position, size) ? refuse(ENOSPC)
                                          : static_cast<int>(::syscall(SYS_fallocate, file, mode, position, size));
}

int fsync(int file) { return sync_by(SYS_fsync, file); }
int fdatasync(int file) { return sync_by(SYS_fdatasync, file); }

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto outcome = static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  if (clock == CLOCK_REALTIME) time->tv_sec += levers->clock_shift_seconds;
  return outcome;
}

int timespec_get(timespec* time, int base) noexcept { return clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0; }

int gettimeofday(timeval* time, void* /*zone*/) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  *time = {now.tv_sec, now.tv_nsec / 1000};
  return 0;
}

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  const int outcome =
      wait_until(reinterpret_cast<pthread_cond_t*>(condition), reinterpret_cast<pthread_mutex_t*>(mutex), *deadline);
  return outcome == 0 ? thrd_success : thrd_timedout;
}

int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
  static const auto kResolve = reinterpret_cast<decltype(&getaddrinfo)>(::dlsym(RTLD_NEXT, "getaddrinfo"));
  if (name == nullptr || std::strcmp(name, preload::kNameWithTwoAddresses) != 0)
    return kResolve(name, service, hints, found);
  const int status = kResolve(preload::kFirstOfTwoAddresses, service, hints, found);
  return status != 0 ? status : kResolve("127.0.0.1", service, hints, &(*found)->ai_next);
}

}  // extern "C"
