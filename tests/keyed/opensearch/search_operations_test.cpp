#include "tests/keyed/opensearch/search_rig.h"

namespace keyed_tests {
namespace {

class SearchSnapshots : public testing::WithParamInterface<SearchProduct>, public SearchRig {
 protected:
  /// The setting gives it a server of its own, whose folder it knows.
  SearchSnapshots() : SearchRig({GetParam(), "node.name: snapshots"}) {}
};

INSTANTIATE_TEST_SUITE_P(, SearchSnapshots, both_products(), search_product_name);

TEST_P(SearchSnapshots, AnIndexThatWasRestoredIsBuiltAgain) {
  search.call("PUT", "/_snapshot/backups",
              fmt::format(R"({{"type": "fs", "settings": {{"location": "{}"}}}})", search.snapshot_folder()));
  source("create table items (id int primary key, name text); insert into items values (1, 'a'), (2, 'b'), (3, 'c')");
  start();
  for (const int id : {1, 2}) {
    sync("items");
    const std::string index = search.index_of("items");
    const std::string snapshot = fmt::format("/_snapshot/backups/before-{}", id);
    search.call("PUT", snapshot + "?wait_for_completion=true", fmt::format(R"({{"indices": "{}"}})", index));
    source(fmt::format("delete from items where id = {}", id));
    settle();
    stop();
    // The server restores over a closed index, or in the place of a deleted one.
    id == 1 ? search.call("POST", "/" + index + "/_close") : search.call("DELETE", "/" + index);
    search.call("POST", snapshot + "/_restore?wait_for_completion=true");
    EXPECT_TRUE(must(search.rows("items")).contains(std::to_string(id)));
    start();
    sync("items");
    EXPECT_TRUE(eventually([&] { return search.copies() == 1; }));
  }
}

/// A base of its own, so that the certificates are there before the server.
struct SearchCertificates {
  support::Certificates certificates;
};

std::string search_role(const std::string& names, const std::string& privileges) {
  return fmt::format("{{indices: [{{names: [{}], privileges: [{}]}}]}}", names, privileges);
}

std::map<std::string, std::string> search_roles() {
  const std::string names = "'waltide-*', items, 'items-*'";
  return {{"enough", search_role(names, "manage, read, write")},
          {"no_state", search_role("items, 'items-*'", "manage, read, write")},
          {"no_alias", search_role("'waltide-*', 'items-*'", "manage, read, write")},
          {"no_manage", search_role(names, "read, write")},
          {"no_read", search_role(names, "manage, write")},
          {"no_write", search_role(names, "manage, read")}};
}

class SecuredElasticsearch : protected SearchCertificates, public SearchRig {
 protected:
  SecuredElasticsearch()
      : SearchRig({.product = SearchProduct::kElasticsearch, .certificates = &certificates, .roles = search_roles()}) {}

  void log_in(const std::string& user, const std::string& password = "s3cret%40%2F%3A") {
    target = fmt::format("'https://{}:{}@{}'", user, password, search.address().text());
  }

  /// What `check` prints, which must fail and show no password.
  std::string refusal() {
    const base::Finished checked = check();
    EXPECT_NE(checked.status, 0);
    EXPECT_THAT(checked.output + checked.errors, Not(HasSubstr("s3cret")));
    return checked.output + checked.errors;
  }
};

TEST_F(SecuredElasticsearch, NeedsTrustALoginAndJustTheDocumentedRights) {
  source("create table items (id int primary key, name text); insert into items values (1, 'a')");
  log_in("enough", "s3cret-wrong");
  EXPECT_THAT(refusal(), HasSubstr("certificate is not trusted"));
  sink_keys = fmt::format(", tls: {{ca: '{}'}}", certificates.ca());
  EXPECT_THAT(refusal(), HasSubstr("Elasticsearch does not accept the login"));
  for (const auto& [user, complaint] :
       {std::pair("no_state", "such as waltide-"), std::pair("no_alias", "add aliases to"),
        std::pair("no_manage", "would not create"), std::pair("no_read", "would not search"),
        std::pair("no_write", "would not write to")}) {
    log_in(user);
    EXPECT_THAT(refusal(), HasSubstr(complaint));
  }

  log_in("enough");
  const base::Finished checked = check();
  EXPECT_EQ(checked.status, 0) << checked.output << checked.errors;
  start();
  sync("items");
  source("truncate items; insert into items values (2, 'b'), (3, 'c')");
  sync("items");
  stop();

  log_in("no_write");
  source("delete from items where id = 2");
  launch();
  EXPECT_TRUE(eventually([&] { return node.status_of("out")["error"].text().contains("unauthorized"); }));
  EXPECT_THAT(node.status_of("out").dump() + node.log(), Not(HasSubstr("s3cret")));
  stop();

  log_in("enough");
  start();
  sync("items");
  const base::Finished verified = verify();
  EXPECT_EQ(verified.status, 0) << verified.output << verified.errors;
}

}  // namespace
}  // namespace keyed_tests
