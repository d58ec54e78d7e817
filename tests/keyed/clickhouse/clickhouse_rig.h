#pragma once

#include "tests/keyed/clickhouse/clickhouse_server.h"
#include "tests/keyed/keyed_rig.h"

namespace keyed_tests {

class ClickHouseRig : public KeyedRig {
 protected:
  explicit ClickHouseRig(ClickHouseOptions options = {})
      : KeyedRig(std::make_unique<ClickHouseServer>(std::move(options))),
        clickhouse(static_cast<ClickHouseServer&>(*store)) {}

  /// Gives the sink these keys beside `url`.
  void choose(const std::string& keys) { target = fmt::format("{{url: '{}', {}}}", store->url(), keys); }

  /// Waits until the query gives `expected`. Throws otherwise.
  void await_result(const std::string& sql, const std::string& expected) {
    std::string actual;
    const auto is_equal = [&] {
      const base::Result<std::string> result = clickhouse.try_query(sql);
      actual = result ? *result : result.error().text();
      return actual == expected;
    };
    if (!eventually(is_equal, base::Seconds(60))) {
      throw std::runtime_error(
          fmt::format("{} gives\n{}\nand not\n{}\n{}", sql, actual, expected, node.status_of("out").dump()));
    }
  }

  void expect_verified() {
    const base::Finished verified = verify();
    EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;
  }

  ClickHouseServer& clickhouse;
};

}  // namespace keyed_tests
