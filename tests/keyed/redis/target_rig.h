#pragma once

#include <gmock/gmock.h>

#include "sinks/keyed/config.h"
#include "tests/keyed/redis/redis_server.h"
#include "tests/support/expect.h"

namespace keyed_tests {

/// Drives the Redis kind's Target as the core would, for the table `t` of the key `id` and the text `name`.
class RedisTargetRig : public testing::TestWithParam<RedisServer::Product> {
 protected:
  using Copy = sinks::keyed::Copy;
  using Target = sinks::keyed::Target;
  using Keys = std::map<std::string, std::string>;

  struct Change {
    uint64_t version = 0;
    int id = 0;
    std::optional<std::string> name;
    bool removes = false;
  };
  static Change removal(uint64_t version, int id, std::string name = "") {
    return {version, id, std::move(name), true};
  }
  /// Puts of the ids from 1 on, whose versions are their ids.
  static std::vector<Change> many(int count);

  /// `keys` are entries of a YAML flow mapping, each after a comma.
  void configure(const std::string& keys);
  base::Result<std::unique_ptr<Target>> connect() const { return config->connect(access); }
  /// Replaces `target` with a new one that has the claim.
  void claim();
  [[nodiscard]] Copy plan() const;
  /// Creates a copy with the present settings.
  Copy create();
  /// Configures, claims, and makes `copy` a published one.
  void open(const std::string& keys = "");
  /// Publishes `next`, and drops the other copies.
  void swap_in(const Copy& next);

  /// The errors of the rejected rows, by their versions.
  static base::Result<std::map<uint64_t, std::string>> try_write(Target& to, const Copy& into,
                                                                 const std::vector<Change>& changes);
  /// The same, with the changes for each of the copies in one batch.
  static base::Result<std::map<uint64_t, std::string>> try_write_all(Target& to, const std::vector<const Copy*>& copies,
                                                                     const std::vector<Change>& changes);
  /// Writes to `copy`, and gives the versions that were rejected.
  std::vector<uint64_t> write(const std::vector<Change>& changes);
  /// The `name` of the row under each key that matches. For a value that is not JSON, that value.
  Keys names(const std::string& pattern = "t:*");

  RedisServer redis{GetParam()};
  std::string url = redis.url();
  sinks::keyed::TargetConfig::Access access{"store.out/shop"};
  std::shared_ptr<const sinks::keyed::TargetConfig> config;
  std::unique_ptr<Target> target;
  Copy copy;
};

}  // namespace keyed_tests
