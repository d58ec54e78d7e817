#pragma once

#include "base/files/temp_dir.h"
#include "base/tasks/process.h"
#include "tests/keyed/store.h"
#include "tests/support/certificates.h"

namespace keyed_tests {

enum class SearchProduct { kOpenSearch, kElasticsearch };

struct SearchOptions {
  SearchProduct product = SearchProduct::kOpenSearch;
  std::string settings;  ///< Lines of the server's YAML file.
  /// Only for Elasticsearch: it wants TLS and a login. url() then has that of a superuser.
  const support::Certificates* certificates = nullptr;
  /// With `certificates`: the role of each further user, in JSON. All have the password `s3cret@/:`.
  std::map<std::string, std::string> roles;
};

/// One node of the OpenSearch or Elasticsearch that `scripts/peers` installs. OpenSearch has no plugins.
///
/// WALTIDE_TEST_OPENSEARCH_HOME names another conda environment to take OpenSearch from. To save a start for each test
/// that has no settings, WALTIDE_TEST_OPENSEARCH and WALTIDE_TEST_ELASTICSEARCH can name a running server, as
/// 127.0.0.1:PORT. Its cluster must be called waltide-test, since it is emptied. It serves one test at a time, and
/// cannot crash().
class SearchServer final : public Store {
 public:
  explicit SearchServer(SearchOptions options = {});

  /// The status and the body of a reply. The status is zero if none came.
  std::pair<int, std::string> send(const std::string& method, const std::string& path, const std::string& body = "");
  /// Throws unless the request succeeds.
  base::Json call(const std::string& method, const std::string& path, const std::string& body = "");
  /// The one index that an alias names.
  std::string index_of(const std::string& alias);
  /// Where it may keep snapshots.
  [[nodiscard]] std::string snapshot_folder() const { return folder_.path() / "snapshots"; }

  [[nodiscard]] std::string kind() const override { return is_opensearch() ? "opensearch" : "elasticsearch"; }
  [[nodiscard]] std::string url() const override;
  [[nodiscard]] base::Address address() const override { return address_; }
  base::Result<Rows> rows(const std::string& table) override;
  int copies() override;
  void crash() override;
  void wipe() override;
  void put(const std::string& table, const Values& row) override;
  void remove(const std::string& table, const std::string& id) override;
  void put_foreign(const std::string& table, const Values& row) override { put(table, row); }

 private:
  [[nodiscard]] bool is_opensearch() const { return options_.product == SearchProduct::kOpenSearch; }
  void install();
  /// Gives the settings that turn it on.
  std::string set_up_security();
  [[nodiscard]] base::Command command(std::vector<std::string> arguments) const;
  void start();

  const SearchOptions options_;
  base::TempDir folder_;
  base::Address address_;
  std::optional<base::Process> process_;
};

}  // namespace keyed_tests
