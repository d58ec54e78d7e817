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
  /// The first step of start(): a server that has a port and no files yet. Fill data_folder(), and then resume() it.
  static Result<std::unique_ptr<ScratchPostgres>> prepare(std::string password, std::vector<std::string> settings);
  ~ScratchPostgres();

  /// Where one of PostgreSQL's programs is: in PG_BIN if that is set, or else in the newest packaged version.
  static Result<std::string> find_program(std::string_view name);
  /// Runs one of them as the server's user.
  static Result<> run_program(std::string_view name, std::vector<std::string> arguments);

  enum class Shutdown { kSmart, kFast, kCrash };
  Result<> stop(Shutdown how);
  /// Starts it, always on the same port, and waits until it takes connections.
  Result<> resume();

  /// For the superuser. It carries a random password, since anyone on this machine can reach the port.
  [[nodiscard]] std::string url(std::string_view database = "postgres") const;
  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] std::filesystem::path data_folder() const { return folder_.path() / "data"; }
  Result<> create_database(std::string_view name, std::string_view options = "") const;

 private:
  ScratchPostgres(TempDir folder, Address address, std::string password, std::vector<std::string> settings);

  TempDir folder_;
  Address address_;
  std::vector<std::string> settings_;
  std::string password_;
  std::optional<Process> server_;
};

}  // namespace base
