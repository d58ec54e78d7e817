#pragma once

#include "base/files/temp_dir.h"
#include "base/tasks/process.h"
#include "tests/keyed/store.h"

struct redisContext;  // NOLINT(readability-identifier-naming): hiredis names it.

namespace keyed_tests {

/// A Redis or a Valkey of a test's own. It saves nothing by itself.
class RedisServer final : public Store {
 public:
  enum class Product { kRedis, kValkey };

  /// `flags` are added to the server's command line.
  explicit RedisServer(Product product, std::vector<std::string> flags = {});

  /// Runs a command as the default user. A status is a string, and nil is null. An error throws.
  base::Json operator()(const std::vector<std::string>& command);
  /// The value of each key that matches, by its name. All must be strings.
  std::map<std::string, std::string> values(const std::string& pattern);

  [[nodiscard]] std::string kind() const override { return product_ == Product::kRedis ? "redis" : "valkey"; }
  [[nodiscard]] std::string url() const override { return kind() + "://" + address_.text(); }
  [[nodiscard]] base::Address address() const override { return address_; }

  /// The first call since the server started also saves the snapshot that crash() goes back to.
  base::Result<Rows> rows(const std::string& table) override;
  int copies() override;
  void crash() override;
  void wipe() override { (*this)({"FLUSHALL"}); }
  void put(const std::string& table, const Values& row) override;
  void remove(const std::string& table, const std::string& id) override { (*this)({"DEL", table + ":" + id}); }
  void put_foreign(const std::string& table, const Values& row) override;

  void signal(int number) { process_->signal(number); }

 private:
  void launch();
  base::Result<base::Json> attempt(const std::vector<std::string>& command);

  const Product product_;
  const std::vector<std::string> flags_;
  const base::TempDir folder_;
  const base::Address address_;
  std::optional<base::Process> process_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> client_;
  bool has_saved_ = false;
};

}  // namespace keyed_tests
