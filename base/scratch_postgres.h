#pragma once

#include "base/address.h"
#include "base/process.h"
#include "base/temp_dir.h"

namespace base {

/// A throwaway PostgreSQL server on loopback, ready for logical decoding, for the demo, tests and benchmarks. It runs
/// as the user postgres if we are root. Destruction stops it and removes its files.
class ScratchPostgres {
 public:
  /// `settings` are NAME=VALUE.
  static Result<std::unique_ptr<ScratchPostgres>> start(std::vector<std::string> settings = {});
  ~ScratchPostgres();

  /// Where one of PostgreSQL's programs is: in PG_BIN if that is set, or else in the newest packaged version.
  static Result<std::string> find_program(std::string_view name);

  enum class Shutdown { kFast, kCrash };
  Result<> stop(Shutdown how);
  /// Starts it again on the same port, and waits until it takes connections.
  Result<> resume();

  /// For the superuser. It carries a random password, since anyone on this machine can reach the port.
  [[nodiscard]] std::string url(std::string_view database = "postgres") const;
  Result<> create_database(std::string_view name, std::string_view options = "") const;

 private:
  ScratchPostgres(TempDir folder, Address address, std::vector<std::string> settings);
  Result<> initialise();

  TempDir folder_;
  Address address_;
  std::vector<std::string> settings_;
  std::string password_;
  std::optional<Process> server_;
};

}  // namespace base
