#pragma once

#include "base/files/temp_dir.h"
#include "base/net/address.h"
#include "base/tasks/process.h"

namespace base {

/// A throwaway PostgreSQL server on loopback, ready for logical decoding, for the demo, tests and benchmarks. It runs
/// as the user postgres if we are root. Destruction stops it and removes its files.
class ScratchPostgres {
 public:
  /// `settings` are NAME=VALUE.
  static Result<std::unique_ptr<ScratchPostgres>> start(std::vector<std::string> settings = {});
  /// Starts on a copy of what save() wrote, which is quicker than initdb. All copies have one system identifier.
  static Result<std::unique_ptr<ScratchPostgres>> start_copy(const std::filesystem::path& saved,
                                                             std::vector<std::string> settings = {});
  ~ScratchPostgres();

  /// Where one of PostgreSQL's programs is: in PG_BIN if that is set, or else in the newest packaged version.
  static Result<std::string> find_program(std::string_view name);

  /// A standby of this server, which streams through the physical slot "standby".
  [[nodiscard]] Result<std::unique_ptr<ScratchPostgres>> start_standby(std::vector<std::string> settings = {}) const;

  enum class Shutdown { kSmart, kFast, kCrash };
  Result<> stop(Shutdown how);
  /// Starts it again on the same port, and waits until it takes connections.
  Result<> resume();
  /// Stops it, and copies its files and its password into the empty folder `saved`.
  Result<> save(const std::filesystem::path& saved);

  /// For the superuser. It carries a random password, since anyone on this machine can reach the port.
  [[nodiscard]] std::string url(std::string_view database = "postgres") const;
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] std::filesystem::path data_folder() const { return folder_.path() / "data"; }
  Result<> create_database(std::string_view name, std::string_view options = "") const;

 private:
  ScratchPostgres(TempDir folder, Address address, std::vector<std::string> settings);
  static Result<std::unique_ptr<ScratchPostgres>> prepare(std::vector<std::string> settings);
  /// Runs one of PostgreSQL's programs as the server's user.
  static Result<> run_program(std::string_view name, std::vector<std::string> arguments);

  TempDir folder_;
  Address address_;
  std::vector<std::string> settings_;
  std::string password_;
  std::optional<Process> server_;
};

}  // namespace base
