#pragma once

#include "base/files/temp_dir.h"
#include "base/tasks/process.h"
#include "tests/keyed/store.h"
#include "tests/support/certificates.h"

namespace keyed_tests {

struct ClickHouseOptions {
  bool has_tls = false;
  std::string login;    ///< USER:PASSWORD. Empty to ask for none.
  std::string grants;   ///< Such as "SELECT ON *.*". Empty for all rights.
  std::string profile;  ///< The login's settings, in XML. It needs `grants`.
};

/// ClickHouse's engine behind http_front.py. The sink's database is `analytics`, which is not there at first.
class ClickHouseServer final : public Store {
 public:
  explicit ClickHouseServer(ClickHouseOptions options = {});

  /// The result as tab-separated lines, without the last line's end.
  base::Result<std::string> try_query(const std::string& sql);
  std::string query(const std::string& sql);
  /// The name of the table behind a view, with its database.
  std::string stored_table(const std::string& view);
  /// Keeps back the next request that matches, and answers it with an error under that status.
  void withhold(const std::string& pattern, int status);
  /// Runs the request that was kept back.
  base::Result<std::string> deliver() { return post("/deliver", ""); }
  /// The authority that has signed its certificate.
  [[nodiscard]] std::string ca() const { return certificates_->ca(); }

  [[nodiscard]] std::string kind() const override { return "clickhouse"; }
  [[nodiscard]] std::string url() const override { return base_url() + "/analytics"; }
  [[nodiscard]] base::Address address() const override { return address_; }
  base::Result<Rows> rows(const std::string& table) override;
  int copies() override;
  void crash() override;
  void wipe() override;
  void put(const std::string& table, const Values& row) override;
  void remove(const std::string& table, const std::string& id) override;
  void put_foreign(const std::string& table, const Values& row) override;

 private:
  void start();
  base::Result<std::string> post(const std::string& path, const std::string& body);
  [[nodiscard]] std::string base_url() const;
  void overwrite(const std::string& table, const Values& row, bool removes);

  ClickHouseOptions options_;
  base::TempDir folder_;
  base::Address address_;
  std::optional<support::Certificates> certificates_;
  std::optional<base::Process> process_;
};

}  // namespace keyed_tests
