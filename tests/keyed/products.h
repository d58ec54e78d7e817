#pragma once

#include "tests/keyed/keyed_rig.h"

namespace keyed_tests {

/// A server that a shared test runs on.
struct Product {
  const char* name;
  std::unique_ptr<Store> (*start)();
};

inline constexpr Product kClickHouse{"ClickHouse", start_clickhouse};
inline constexpr Product kOpenSearch{"OpenSearch", start_opensearch};
inline constexpr Product kElasticsearch{"Elasticsearch", start_elasticsearch};
inline constexpr Product kRedis{"Redis", start_redis};
inline constexpr Product kValkey{"Valkey", start_valkey};

inline std::string product_name(const testing::TestParamInfo<Product>& info) { return info.param.name; }

/// The source has the table `items`, with the ids 1 to 20.
class OnEachProduct : public KeyedRig, public testing::WithParamInterface<Product> {
 protected:
  OnEachProduct() : KeyedRig(GetParam().start()) {
    source("create table items (id integer primary key, name text, stock integer)");
    source("insert into items select n, 'item ' || n, n from generate_series(1, 20) n");
  }

  /// Runs a command against the node. It must succeed.
  void command(std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"--server", node.server()});
    const base::Finished done = support::run_waltide(std::move(arguments));
    if (done.status != 0) throw std::runtime_error(done.errors);
  }

  /// Waits until the copies that were replaced are gone.
  void expect_copies(int count) {
    EXPECT_TRUE(eventually([&] { return store->copies() == count; })) << store->copies() << " copies";
  }
};

}  // namespace keyed_tests
