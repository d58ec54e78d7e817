#pragma once

#include "tests/e2e/rig.h"
#include "tests/support/endpoint.h"

namespace e2e {

/// A Rig with the sink `hook`.
class HookRig : public Rig {
 protected:
  /// `keys` are entries of a YAML flow mapping.
  void set_hook(const std::string& keys, const std::string& webhook_keys = {}) {
    more_sinks = fmt::format("  hook: {{{}, webhook: {{url: '{}'{}}}}}\n", keys, endpoint.url(), webhook_keys);
  }

  base::Finished command(std::vector<std::string> arguments) {
    arguments.insert(arguments.end(), {"--server", node.server()});
    return support::run_waltide(arguments);
  }

  void settle() {
    sync();
    drain("hook");
  }

  /// The op and the id of each event that the endpoint has accepted, and the new value of `column`.
  std::vector<std::string> received(const std::string& column = {}) const {
    std::vector<std::string> lines;
    for (const std::string& body : endpoint.accepted()) {
      const base::Json event = must(base::Json::parse(body));
      const base::Json& row = event["after"].is_null() ? event["before"] : event["after"];
      lines.push_back(
          fmt::format("{} {}{}", event["op"].text(), row["id"].text(), column.empty() ? "" : " " + row[column].text()));
    }
    return lines;
  }

  /// Waits until the endpoint has accepted that many requests, and the hook has nothing more to send.
  void await_requests(size_t count) {
    EXPECT_TRUE(eventually([&] { return endpoint.accepted().size() >= count; })) << endpoint.accepted().size();
    settle();
  }

  void expect_healthy() {
    const base::Json status = node.await_state("hook", "streaming");
    EXPECT_TRUE(status["error"].is_null()) << status.dump();
  }

  support::Endpoint endpoint;
};

}  // namespace e2e
