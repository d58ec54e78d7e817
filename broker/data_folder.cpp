#include "broker/data_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>

#include "base/files/disk.h"
#include "base/storage/stored.h"
#include "base/text/text.h"

namespace broker {
namespace {

constexpr uint8_t kIdentityVersion = 1;
constexpr std::string_view kIdentityFile = "identity";

struct Identity {
  NodeId node;
  Uuid folder_id;
  void fields(auto& io) { io(node, folder_id); }
};

base::Failure unusable(const std::string& path, int code) {
  return base::fail("cannot use {} as the data folder: {}", path, base::errno_text(code))
      .fix("give --data-dir a folder that this user can write to");
}

base::Result<> create_durably(const std::filesystem::path& path) {
  std::error_code ignored;  // Creating it reports whatever is wrong.
  if (path.empty() || std::filesystem::exists(path, ignored)) return {};
  WT_TRY(create_durably(path.parent_path()));
  WT_TRY(base::local_disk().create_folder(path));
  return base::local_disk().sync_folder(base::parent_of(path));
}

}  // namespace

base::Result<DataFolder> DataFolder::open(const std::filesystem::path& path, NodeId node, Uuid id_if_new) {
  if (path.empty()) return base::bad_usage("the data folder's name is empty").fix("give --data-dir a folder");
  if (auto created = create_durably(path); !created) {
    return base::Failure(created.error()).fix("give --data-dir a folder that this user can write to");
  }
  base::Descriptor lock(::open((path / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) return unusable(path, errno);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return unusable(path, errno);
    return base::fail("the data folder {} is in use by another Waltide process", path.string())
        .fix("stop that process, or choose another folder with --data-dir");
  }
  DataFolder folder(path, std::move(lock));
  WT_TRY(folder.identify(node, id_if_new));
  return folder;
}

DataFolder::~DataFolder() {
  // A child between fork and exec shares the descriptor, so closing it alone might leave the lock held.
  if (lock_) ::flock(lock_.get(), LOCK_UN);
}

base::Result<> DataFolder::identify(NodeId node, Uuid id_if_new) {
  base::Disk& disk = base::local_disk();
  const std::string file = fmt::format("{}/{}", path_, kIdentityFile);
  WT_ASSIGN(const std::vector<std::string> names, disk.list(path_));
  if (std::ranges::count(names, kIdentityFile) == 0) {
    WT_TRY(disk.create_folder(logs()));
    WT_TRY(disk.create_folder(metadata()));
    WT_TRY(disk.replace(file, base::encode_stored(kIdentityVersion, Identity{node, id_if_new})));
  }
  WT_ASSIGN(const std::string bytes, disk.read_whole(file));
  base::Result<Identity> identity = base::decode_stored<Identity>(kIdentityVersion, bytes, file);
  if (!identity) {
    if (identity.error().fix.empty()) identity.error().fix = "remove that file, and the node will write a new one";
    return base::Failure(identity.error());
  }
  if (identity->node != node) {
    return base::fail("the data folder {} belongs to node {}, not to node {}", path_, identity->node, node)
        .fix("start with --node-id {}, or choose another folder with --data-dir", identity->node);
  }
  id_ = identity->folder_id;
  return disk.create_folder(logs());
}

}  // namespace broker
