#pragma once

#include <deque>
#include <thread>

#include "app/node/lag_probe.h"
#include "app/pipeline/pipeline.h"
#include "base/json.h"

namespace app {

/// The sources and sinks that this process runs, each on a thread of its own. Thread-safe.
class Crew {
 public:
  explicit Crew(const base::kafka::Cluster& cluster) : cluster_(cluster), probe_(cluster) {}
  /// Stops them all, and waits.
  ~Crew();

  /// Takes on the pipeline's sources and sinks, or those named in `only` if it is not empty. They are `starting` until
  /// start().
  void add(const Pipeline& pipeline, const std::vector<std::string>& only = {});
  base::Result<> start();

  /// The body of /v1/status.
  base::Json status();
  /// The first source, table or sink that is retrying or has failed, with its error.
  [[nodiscard]] std::optional<base::Error> trouble() const;

 private:
  struct Member {
    std::string pipeline;
    std::string name;
    std::optional<sinks::SinkSpec> sink;
    std::unique_ptr<base::Worker> worker;
    std::jthread thread;
  };

  [[nodiscard]] std::vector<const Member*> members() const;

  const base::kafka::Cluster cluster_;
  LagProbe probe_;
  mutable std::mutex mutex_;
  std::deque<Member> members_;
  std::vector<Sink> hooks_;  ///< Those whose starting points must be durable before our sources write.
};

}  // namespace app
