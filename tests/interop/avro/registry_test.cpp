#include <gmock/gmock.h>

#include "base/files/whole_file.h"
#include "tests/cluster_rig/local_cluster.h"
#include "tests/interop/peers.h"

namespace interop {
namespace {

using support::must;

std::string output_of_registry_client(const Words& command) {
  const base::Finished finished = must(base::run_command({command}, {}, base::Seconds(200)));
  EXPECT_EQ(finished.status, 0) << finished.errors;
  return finished.output;
}

TEST(QuickSchemaRegistry, ServesConfluentsPythonClientAsAUserWithAcls) {
  const base::TempDir folder = must(base::TempDir::create("waltide-registry"));
  const std::string secret = folder.path() / "secret";
  must(base::write_file(secret, "the-secret-of-this-cluster"));
  rig::LocalCluster cluster(0);
  rig::Node& node = cluster.add({"--secret-file", secret});
  cluster.start();
  const auto as_admin = [&](Words words, const char* flag, const std::string& address) {
    words.insert(words.end(), {flag, address, "--password-file", secret});
    const base::Finished finished = support::run_waltide(words);
    EXPECT_EQ(finished.status, 0) << finished.errors;
    return finished.output.substr(0, finished.output.find('\n'));
  };
  const std::string password = as_admin({"user", "create", "shop"}, "--server", node.server());
  as_admin({"acl", "add", "shop", "all", "--topic", "orders", "--group", "readers"}, "--server", node.server());
  as_admin({"topic", "create", "orders"}, "--brokers", node.brokers());

  EXPECT_EQ(output_of_registry_client({source_folder() / "build/venv/bin/python",
                                       source_folder() / "tests/interop/python/registry_client.py", node.brokers(),
                                       node.server() + "/registry", "shop:" + password}),
            R"(read {'id': 0, 'note': None}
read {'id': 1, 'note': 'à bientôt'}
read {'id': 2, 'note': 'à bientôt'}
read {'id': 3, 'note': 'à bientôt'}
read {'id': 4, 'note': 'à bientôt'}
wrong password error 401 401
subjects ['orders-value']
versions [1, 2]
version 1 1
users of 2 ['orders-value']
schema 9 error 404 40403
other topic error 403 40301
compatible False
breaking error 409 409
protobuf error 422 42201
own level error 404 40408
set level {'compatibility': 'NONE'}
breaking 3
delete version 1
delete [2, 3]
purge [1, 2, 3]
latest error 404 40401
)");
}

TEST(SchemaRegistryPeers, ServesFranzGo) {
  rig::LocalCluster cluster(0);
  const rig::Node& node = cluster.add({});
  cluster.start();
  EXPECT_EQ(output_of_registry_client({peer_folder("go") / "registry", node.server() + "/registry"}), R"(types [AVRO]
create [1 1]
create [2 2]
create error 409
create error 42201
subjects [shop/orders value]
schema "long"
text "long"
lookup 1
all 2
check [false 1]
set level FULL_TRANSITIVE
level FULL_TRANSITIVE
reset level FULL_TRANSITIVE
mode IMPORT
import [7 100]
delete version 1
delete [2]
purge [1 2]
schema error 40403
)");
}

}  // namespace
}  // namespace interop
