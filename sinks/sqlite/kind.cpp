#include "sinks/sqlite/kind.h"

#include <filesystem>

#include "sinks/database/kind/kind.h"
#include "sinks/sqlite/sqlite_target.h"

namespace sinks::sqlite {
namespace {

class SqliteKind final : public database::DatabaseKind {
 public:
  [[nodiscard]] std::string_view name() const override { return "sqlite"; }
  [[nodiscard]] std::string_view title() const override { return "SQLite"; }
  [[nodiscard]] std::string url_description() const override { return "The path of the target's file."; }
  [[nodiscard]] std::vector<SecretKey> secret_keys() const override { return {}; }
  [[nodiscard]] PlacementClass placement() const override { return PlacementClass::kLocalFile; }
  [[nodiscard]] bool has_concurrent_writers() const override { return false; }

  base::Result<std::string> describe(const std::string& path) const override {
    if (path.empty() || path.ends_with('/') || path.contains("://") || path == ":memory:")
      return base::bad_usage("not the path of a file").fix("write one such as replica.db");
    std::error_code ignored;
    return std::filesystem::absolute(path, ignored).lexically_normal().string();
  }

  [[nodiscard]] std::optional<std::string> url_in_argument(const std::string& argument) const override {
    for (const std::string_view scheme : {"sqlite://", "sqlite:"}) {
      if (argument.starts_with(scheme)) return argument.substr(scheme.size());
    }
    // Each of libpq's forms has :// or =. A bare word is more likely a mistake than a file.
    const bool is_path = !argument.contains("://") && !argument.contains('=') && !argument.contains('@') &&
                         (argument.contains('/') || argument.contains('.'));
    return is_path ? std::optional(argument) : std::nullopt;
  }

  base::Result<std::unique_ptr<database::Target>> open(const std::string& path, const std::stop_token& stop,
                                                       bool may_create) const override {
    return open_target(path, stop, may_create);
  }
};

}  // namespace

const Kind& kind() {
  static const SqliteKind kKind;
  return kKind;
}

}  // namespace sinks::sqlite
