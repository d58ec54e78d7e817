#pragma once

#include <map>
#include <set>

#include "base/files/temp_dir.h"
#include "base/net/address.h"
#include "tests/interop/peers.h"

/// Each client library has a small driver, which is run as DRIVER BROKERS COMMAND and prints a line for each fact. It
/// works on the topic "orders" and the group "readers", fails on any error that the library does not overcome, and
/// judges nothing.
///
/// | Command               | Does                                              | Prints                            |
/// |-----------------------|---------------------------------------------------|-----------------------------------|
/// | create REPLICAS       | Makes 3 partitions, with retention.ms=3600000     |                                   |
/// | produce STOP CODEC... | Until the file STOP exists, writes idempotently.  | acked PARTITION OFFSET KEY        |
/// |                       | A key is CODEC-NUMBER, and its value is 30 of it  |                                   |
/// | consume STOP          | Reads in the group until then, commits and leaves | assigned PARTITION...             |
/// |                       |                                                   | read PARTITION OFFSET KEY         |
/// | seek MILLISECONDS     |                                                   | found PARTITION OFFSET            |
/// | manage                | Looks, and then doubles the retention, deletes    | brokers, partitions, retention,   |
/// |                       | partition 0's first record and adds a partition   | group, state and committed        |
/// | remove                | Deletes the group and the topic                   |                                   |
/// | transact              | Begins a transaction                              | refused ERROR                     |
namespace interop {

/// A record's partition and offset.
using Place = std::pair<int32_t, int64_t>;

/// A driver's produce or consume command, while it runs.
class ClientRun {
 public:
  ClientRun(Words driver, const std::string& command, const Words& operands = {});
  /// Prints what it has complained of, if the test has failed.
  ~ClientRun();

  /// Its "acked" or "read" lines so far, in their order. Throws if it has ended unasked.
  std::vector<std::pair<Place, std::string>> records();
  /// The partitions of its last "assigned" line.
  std::set<int32_t> assigned();
  /// Gives its exit status.
  std::optional<int> stop();

 private:
  /// The words of each whole line.
  std::vector<Words> lines();

  base::TempDir folder_;
  std::optional<base::Process> process_;
  bool stopped_ = false;
};

struct StoredRecord {
  std::string key;
  std::string value;
  int64_t timestamp = 0;
  std::string codec;
  bool idempotent = false;
};

/// All that a topic holds, fetched from the leaders without a client library.
std::map<Place, StoredRecord> stored_records(const base::Address& node, const std::string& topic);

}  // namespace interop
