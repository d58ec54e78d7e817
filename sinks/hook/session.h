#pragma once

#include "sinks/hook/catalog.h"
#include "sinks/hook/composer.h"
#include "sinks/hook/courier.h"
#include "sinks/hook/feed.h"

namespace sinks::hook {

/// One membership of a hook's worker in its group: the loop that takes records from the feed to the courier.
class Session {
 public:
  /// Each of these must outlive the session.
  struct Context {
    const HookOptions& options;
    const Target& target;
    Catalog& catalog;
    base::StatusBoard& board;
    UncommittedProgress& uncommitted;
  };

  Session(Context context, std::unique_ptr<base::kafka::Group> group, std::unique_ptr<base::HttpClient> http,
          std::optional<DeadLetters> dead_letters, std::stop_token stop);

  /// Works until a stop is requested or the brokers fail it. Either way it lets running requests end, and commits.
  base::Result<> run();

 private:
  base::Result<> work();
  /// False if it stopped with records still waiting.
  base::Result<bool> read();
  base::Result<> take(const base::kafka::Message& record);
  void finished(const Delivery& delivery, bool accepted);
  void report(base::Instant now);

  Context context_;
  std::stop_token stop_;
  Composer composer_;
  Courier courier_;
  Feed feed_;
  bool follows_failure_;
  std::optional<base::Instant> ready_since_;
};

}  // namespace sinks::hook
