#pragma once

#include "base/files/temp_dir.h"
#include "base/tasks/process.h"
#include "tests/keyed/store.h"

namespace keyed_tests {

/// The OpenSearch of `scripts/peers opensearch`, as one node without plugins.
///
/// WALTIDE_TEST_OPENSEARCH_HOME names another conda environment to take it from. To save a start for each test,
/// WALTIDE_TEST_OPENSEARCH can name a running server as 127.0.0.1:PORT. Its cluster must be called waltide-test, since
/// it is emptied, and it serves one test at a time. It cannot crash().
class OpenSearchServer final : public Store {
 public:
  /// With `settings`, which are lines of opensearch.yml, it is always a server of its own.
  explicit OpenSearchServer(const std::string& settings = "");

  /// The status and the body of a reply. The status is zero if none came.
  std::pair<int, std::string> send(const std::string& method, const std::string& path, const std::string& body = "");
  /// Throws unless the request succeeds.
  base::Json call(const std::string& method, const std::string& path, const std::string& body = "");
  /// The one index that an alias names.
  std::string index_of(const std::string& alias);
  /// Where it may keep snapshots.
  [[nodiscard]] std::string snapshot_folder() const { return folder_.path() / "snapshots"; }

  [[nodiscard]] std::string kind() const override { return "opensearch"; }
  [[nodiscard]] std::string url() const override { return "http://" + address_.text(); }
  [[nodiscard]] base::Address address() const override { return address_; }
  base::Result<Rows> rows(const std::string& table) override;
  int copies() override;
  void crash() override;
  void wipe() override;
  void put(const std::string& table, const Values& row) override;
  void remove(const std::string& table, const std::string& id) override;
  void put_foreign(const std::string& table, const Values& row) override { put(table, row); }

 private:
  void install(const std::string& settings);
  void start();

  base::TempDir folder_;
  base::Address address_;
  std::optional<base::Process> process_;
};

}  // namespace keyed_tests
