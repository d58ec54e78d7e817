#include "tests/support/server_copies.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/files/whole_file.h"
#include "base/postgres/connection.h"
#include "tests/support/expect.h"

namespace support {

void save_server(base::ScratchPostgres& server, const std::filesystem::path& saved) {
  must(server.stop(base::ScratchPostgres::Shutdown::kFast));
  std::filesystem::copy(server.data_folder(), saved / "data", std::filesystem::copy_options::recursive);
  must(base::write_file(saved / "password", base::pg::setting_in(server.url(), "password")));
}

std::unique_ptr<base::ScratchPostgres> start_copy(const std::filesystem::path& saved,
                                                  std::vector<std::string> settings) {
  auto server = must(base::ScratchPostgres::prepare(must(base::read_file(saved / "password")), std::move(settings)));
  const std::filesystem::path folder = server->data_folder().parent_path();
  std::filesystem::copy(saved / "data", server->data_folder(), std::filesystem::copy_options::recursive);
  // The server's user owns the folder, and must own its files too.
  struct stat owner{};
  EXPECT_EQ(::stat(folder.c_str(), &owner), 0);
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder))
    EXPECT_EQ(::chown(entry.path().c_str(), owner.st_uid, owner.st_gid), 0) << entry.path();
  must(server->resume());
  return server;
}

std::unique_ptr<base::ScratchPostgres> start_standby(const base::ScratchPostgres& primary,
                                                     std::vector<std::string> settings) {
  auto standby =
      must(base::ScratchPostgres::prepare(base::pg::setting_in(primary.url(), "password"), std::move(settings)));
  must(base::ScratchPostgres::run_program(
      "pg_basebackup", {"-D", standby->data_folder(), "-d", primary.url(), "--write-recovery-conf", "--create-slot",
                        "--slot=standby", "--checkpoint=fast", "--no-sync"}));
  must(standby->resume());
  return standby;
}

}  // namespace support
