#include "tests/support/made_once.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include "base/files/descriptor.h"
#include "tests/support/waltide.h"

namespace support {

namespace fs = std::filesystem;

fs::path made_once(const fs::path& program, const std::function<void(const fs::path& folder)>& make) {
  const fs::path all = fs::path(waltide_program()).parent_path() / "made-once";
  fs::create_directories(all);
  // What is kept here has passwords in it.
  fs::permissions(all, fs::perms::owner_all);
  const std::string identity =
      fmt::format("{} {}", program.string(), fs::last_write_time(program).time_since_epoch().count());
  fs::path folder = all / fmt::format("{}-{:x}", program.filename().string(), std::hash<std::string>()(identity));

  const base::Descriptor lock(::open((folder.string() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock || ::flock(lock.get(), LOCK_EX) != 0) throw std::runtime_error("cannot lock " + folder.string());
  if (!fs::exists(folder)) {
    const fs::path unfinished = folder.string() + ".new";
    fs::remove_all(unfinished);
    fs::create_directory(unfinished);
    make(unfinished);
    fs::rename(unfinished, folder);
  }
  return folder;
}

}  // namespace support
