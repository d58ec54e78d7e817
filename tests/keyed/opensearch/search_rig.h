#pragma once

#include "tests/keyed/keyed_rig.h"
#include "tests/keyed/opensearch/search_server.h"

namespace keyed_tests {

/// For tests that run on both products.
inline auto both_products() { return testing::Values(SearchProduct::kOpenSearch, SearchProduct::kElasticsearch); }

inline std::string search_product_name(const testing::TestParamInfo<SearchProduct>& info) {
  return info.param == SearchProduct::kOpenSearch ? "OpenSearch" : "Elasticsearch";
}

class SearchRig : public KeyedRig {
 protected:
  explicit SearchRig(SearchOptions options)
      : KeyedRig(std::make_unique<SearchServer>(std::move(options))), search(dynamic_cast<SearchServer&>(*store)) {}

  /// Sets the keys that stand beside `url`.
  void configure(const std::string& keys) { target = fmt::format("{{url: '{}', {}}}", search.url(), keys); }

  /// A document's `_source`, exactly as the server has it. Empty if there is none. Both arguments are percent-encoded.
  std::string document(const std::string& alias, const std::string& id) {
    const auto [status, body] = search.send("GET", fmt::format("/{}/_source/{}", alias, id));
    return status == 200 ? body : "";
  }

  /// Waits for the document, and gives what it is in the end.
  std::string await_document(const std::string& alias, const std::string& id, const std::string& expected) {
    std::ignore = eventually([&] { return document(alias, id) == expected; }, base::Seconds(60));
    return document(alias, id);
  }

  /// How many documents a query finds, without a refresh of the test's. -1 if the search fails.
  int64_t count(const std::string& alias, const std::string& query = R"({"match_all": {}})") {
    const auto [status, body] = search.send("POST", "/" + alias + "/_count", fmt::format(R"({{"query": {}}})", query));
    return status == 200 ? must(base::Json::parse(body))["count"].integer() : -1;
  }

  bool comes_to_count(const std::string& alias, int64_t expected) {
    return eventually([&] { return count(alias) == expected; }, base::Seconds(60));
  }

  base::Json fields_of(const std::string& alias) {
    return search.call("GET", "/" + alias + "/_mapping").items().at(0)["mappings"]["properties"];
  }

  base::Json settings_of(const std::string& alias) {
    return search.call("GET", "/" + alias + "/_settings").items().at(0)["settings"]["index"];
  }

  SearchServer& search;
};

}  // namespace keyed_tests
