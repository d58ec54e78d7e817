#pragma once

#include <gmock/gmock.h>

#include "tests/keyed/store.h"
#include "tests/support/database.h"
#include "tests/support/expect.h"
#include "tests/support/waltide.h"

namespace keyed_tests {

using support::eventually;
using support::must;
using testing::HasSubstr;
using testing::Not;

/// A PostgreSQL server, and a node for the pipeline "store", whose source `shop` feeds the keyed sink `out`.
class KeyedRig : public testing::Test {
 protected:
  explicit KeyedRig(std::unique_ptr<Store> started);

  std::string pipeline_file();
  void launch() { node.launch({"run", pipeline_file()}); }
  /// Launches, and waits until the source and the sink stream.
  void start();
  void kill() { node.end(SIGKILL); }
  void stop() { EXPECT_EQ(node.end(), 0); }

  /// The rows of a query of the source.
  Rows source_rows(const std::string& query);
  /// Waits until the target's table has just the rows of `query`, by default the source's table. Throws otherwise.
  void sync(const std::string& table, const std::string& query = "");
  /// Waits until the sink has handled all that the source has committed, and copies nothing. Throws otherwise.
  void settle();
  /// The error of one of the sink's tables, such as public.items, once that has failed.
  std::string table_failure(const std::string& table);
  /// Waits until the table has an error with this text. The status can show an earlier one for a moment.
  void expect_failure(const std::string& table, const std::string& text);
  /// Runs `waltide verify` on the sink.
  base::Finished verify(std::vector<std::string> flags = {});
  base::Finished check() { return support::run_waltide({"check", pipeline_file()}); }

  std::unique_ptr<Store> store;
  std::unique_ptr<base::ScratchPostgres> server;
  support::Database source;
  support::Waltide node;
  std::string from = "shop";
  std::string target;  ///< The value of the kind's key, in YAML's flow style. It starts as the store's URL.
  /// Entries of a YAML flow mapping, each after a comma.
  std::string source_keys;
  std::string sink_keys;
};

}  // namespace keyed_tests
