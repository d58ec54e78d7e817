#include "base/postgres/scratch_postgres.h"

#include <pwd.h>
#include <unistd.h>

#include <csignal>

#include "base/files/whole_file.h"
#include "base/postgres/connection.h"
#include "base/text/encoding.h"
#include "base/text/text.h"

namespace base {
namespace {

constexpr Seconds kStartStopTimeout{60};

/// PostgreSQL refuses to run as root.
std::string server_user() { return ::geteuid() == 0 ? "postgres" : ""; }

Result<> give_to_server(const std::filesystem::path& path) {
  if (server_user().empty()) return {};
  static const std::optional<passwd> user = [] {
    const passwd* found = ::getpwnam(server_user().c_str());
    return found == nullptr ? std::nullopt : std::optional(*found);
  }();
  if (!user || ::chown(path.c_str(), user->pw_uid, user->pw_gid) != 0) {
    return fail("PostgreSQL cannot run as root, and there is no user postgres").fix("run this as another user");
  }
  return {};
}

}  // namespace

ScratchPostgres::ScratchPostgres(TempDir folder, Address address, std::string password,
                                 std::vector<std::string> settings)
    : folder_(std::move(folder)),
      address_(std::move(address)),
      settings_(std::move(settings)),
      password_(std::move(password)) {}

ScratchPostgres::~ScratchPostgres() { std::ignore = stop(Shutdown::kCrash); }

Result<std::string> ScratchPostgres::find_program(std::string_view name) {
  if (const char* folder = std::getenv("PG_BIN")) return fmt::format("{}/{}", folder, name);
  int newest = 0;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/usr/lib/postgresql", ignored)) {
    if (!std::filesystem::exists(entry.path() / "bin/initdb", ignored)) continue;
    newest = std::max(newest, parse_number<int>(entry.path().filename().string()).value_or(0));
  }
  if (newest == 0) {
    return fail("found no PostgreSQL server on this machine")
        .fix("install the package postgresql, or set PG_BIN to the folder that holds initdb");
  }
  return fmt::format("/usr/lib/postgresql/{}/bin/{}", newest, name);
}

Result<std::unique_ptr<ScratchPostgres>> ScratchPostgres::prepare(std::string password,
                                                                  std::vector<std::string> settings) {
  WT_ASSIGN(TempDir folder, TempDir::create("waltide-postgres"));
  WT_TRY(give_to_server(folder.path()));
  WT_ASSIGN(Address address, reserve_loopback_address());
  return std::unique_ptr<ScratchPostgres>(
      new ScratchPostgres(std::move(folder), std::move(address), std::move(password), std::move(settings)));
}

Result<> ScratchPostgres::run_program(std::string_view name, std::vector<std::string> arguments) {
  WT_ASSIGN(std::string program, find_program(name));
  arguments.insert(arguments.begin(), std::move(program));
  WT_ASSIGN(const Finished done, run_command({.arguments = std::move(arguments), .user = server_user()}));
  if (done.status != 0) return fail("{} failed: {}", name, trim(done.errors));
  return {};
}

Result<std::unique_ptr<ScratchPostgres>> ScratchPostgres::start(std::vector<std::string> settings) {
  WT_ASSIGN(auto server, prepare(random_hex(12), std::move(settings)));
  const std::string password_file = server->folder_.path() / "password";
  WT_TRY(write_file(password_file, server->password_));
  WT_TRY(give_to_server(password_file));
  WT_TRY(run_program("initdb", {"-D", server->data_folder(), "-U", "postgres", "-A", "md5", "--pwfile", password_file,
                                "-E", "UTF8", "--locale=C", "--no-sync"}));
  WT_TRY(server->resume());
  return server;
}

Result<> ScratchPostgres::resume() {
  WT_ASSIGN(const std::string postgres, find_program("postgres"));
  const std::filesystem::path log = folder_.path() / "log";
  Command command{.arguments = {postgres, "-D", data_folder(), "-h", address_.host, "-p", std::to_string(address_.port),
                                "-k", "", "--wal_level=logical"},
                  .output = log,
                  .errors = log,
                  .user = server_user()};
  for (const std::string& setting : settings_) command.arguments.push_back("--" + setting);
  WT_ASSIGN(Process process, Process::start(command));
  server_.emplace(std::move(process));
  for (const Instant deadline = now() + kStartStopTimeout; !pg::Connection::open(url());) {
    if (server_->wait(Millis(10)) || now() > deadline) {
      return fail("PostgreSQL did not start: {}", trim(read_file(log).value_or("")));
    }
  }
  return {};
}

Result<> ScratchPostgres::stop(Shutdown how) {
  if (!server_) return {};
  server_->signal(how == Shutdown::kSmart ? SIGTERM : how == Shutdown::kFast ? SIGINT : SIGQUIT);
  if (!server_->wait(kStartStopTimeout)) return fail("PostgreSQL at {} did not stop", address_.text());
  server_.reset();
  return {};
}

std::string ScratchPostgres::url(std::string_view database) const {
  return fmt::format("postgresql://postgres:{}@{}/{}", password_, address_.text(), database);
}

Result<> ScratchPostgres::create_database(std::string_view name, std::string_view options) const {
  WT_ASSIGN(pg::Connection connection, pg::Connection::open(url()));
  WT_TRY(connection.run(fmt::format("create database {} template template0 {}", pg::quote_name(name), options)));
  return {};
}

}  // namespace base
