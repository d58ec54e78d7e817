#include "sinks/mysql/kind.h"

#include "sinks/database/kind/kind.h"
#include "sinks/mysql/mysql_target.h"
#include "sinks/mysql/url.h"

namespace sinks::mysql {
namespace {

class MysqlKind final : public database::DatabaseKind {
 public:
  [[nodiscard]] std::string_view name() const override { return "mysql"; }
  [[nodiscard]] std::string_view title() const override { return "MySQL"; }
  [[nodiscard]] std::string url_description() const override { return "The target's mysql:// URL."; }

  base::Result<std::string> describe(const std::string& url) const override {
    WT_ASSIGN(const Url parsed, Url::parse(url));
    return parsed.label();
  }

  [[nodiscard]] std::optional<std::string> url_in_argument(const std::string& argument) const override {
    return is_url(argument) ? std::optional(argument) : std::nullopt;
  }

  base::Result<std::unique_ptr<database::Target>> open(const std::string& url, const std::stop_token& stop,
                                                       bool /*may_create*/) const override {
    return open_target(url, stop);
  }
};

}  // namespace

const Kind& kind() {
  static const MysqlKind kKind;
  return kKind;
}

}  // namespace sinks::mysql
