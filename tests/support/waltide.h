#pragma once

#include <csignal>

#include "base/files/temp_dir.h"
#include "base/net/address.h"
#include "base/tasks/process.h"
#include "base/text/json.h"

namespace support {

std::string waltide_program();

/// Runs the built program to its end.
base::Finished run_waltide(std::vector<std::string> arguments, std::vector<std::string> environment = {});

/// One long-running `waltide run`, `replicate` or `serve`, which keeps its folder and its ports across restarts.
class Waltide {
 public:
  /// With WALTIDE_TEST_BROKERS set, its pipelines run on that cluster, unless it needs one of its own.
  enum class Cluster { kAny, kOwn };

  explicit Waltide(Cluster cluster = Cluster::kAny);
  /// Prints the log if the test has failed, or WALTIDE_LOG is set.
  ~Waltide();

  /// Writes a pipeline file into its folder, and gives the path.
  std::string write_pipeline(const std::string& text, const std::string& name = "store.yaml");
  /// `arguments`, and then the flags that name its folder and ports.
  [[nodiscard]] std::vector<std::string> with_flags(std::vector<std::string> arguments) const;

  void launch(std::vector<std::string> arguments, std::vector<std::string> environment = {});
  /// Gives its exit status.
  int end(int signal = SIGTERM);
  /// Deletes its data folder, and its log too where that is on an outside cluster. It must have ended.
  void delete_data() const;
  void signal(int number) { process_->signal(number); }
  [[nodiscard]] bool launched() const { return process_.has_value(); }
  [[nodiscard]] pid_t pid() const { return process_->pid(); }

  /// The HTTP status of GET `path`, or zero, and the body.
  [[nodiscard]] std::pair<int, std::string> get(const std::string& path) const;
  /// The entry of a source or sink in /v1/status. Null if it does not answer.
  [[nodiscard]] base::Json status_of(const std::string& name) const;
  /// The entry of one of its tables. Null if it has none.
  [[nodiscard]] base::Json table_status(const std::string& name, const std::string& table) const;
  /// Throws, with the log, if the source or sink does not get to that state. Gives its entry.
  base::Json await_state(const std::string& name, const std::string& state, base::Millis timeout = base::Seconds(60));

  [[nodiscard]] bool has_own_broker() const { return has_own_broker_; }
  [[nodiscard]] std::string log() const;
  [[nodiscard]] std::string data_dir() const { return folder_.path() / "data"; }
  [[nodiscard]] std::string brokers() const { return listen_.text(); }
  [[nodiscard]] std::string server() const { return "http://" + http_.text(); }

  std::string program = waltide_program();  ///< What launch() runs.

 private:
  bool has_own_broker_;
  base::TempDir folder_;
  base::Address listen_;
  base::Address http_;
  std::optional<base::Process> process_;
};

}  // namespace support
