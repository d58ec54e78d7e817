#pragma once

#include "app/http/http_server.h"
#include "app/node/host_options.h"
#include "app/runtime/status/status_reporter.h"
#include "broker/node.h"

namespace app {

/// All that one process runs: a node unless it uses another cluster, its supervisor, and the HTTP API.
class Host {
 public:
  /// With pipelines of its own, it waits until its node has found its cluster or `stop` is requested. The supervisor is
  /// not started yet.
  static base::Result<std::unique_ptr<Host>> open(const HostOptions& options, std::vector<Revision> files,
                                                  const std::vector<std::string>& only = {},
                                                  const std::stop_token& stop = {});
  base::Result<> start();

  [[nodiscard]] const stream::Client& client() const { return *client_; }
  /// As HOST:PORT,... It is empty while a node that is no broker knows of none.
  [[nodiscard]] std::string brokers() const;
  /// As they were when it was opened, with each source settled.
  [[nodiscard]] const std::vector<Revision>& files() const { return files_; }
  /// Gives each source its owner and its folders.
  void configure(Pipeline& pipeline) const;
  [[nodiscard]] std::string console_url() const;
  [[nodiscard]] Supervisor& supervisor() { return *supervisor_; }
  [[nodiscard]] StatusReporter& status_reporter() { return *status_reporter_; }

 private:
  explicit Host(HostOptions options) : options_(std::move(options)) {}
  base::Result<> start_node();
  base::Result<> learn_cluster_id(const std::stop_token& stop);
  [[nodiscard]] Supervisor::Options supervisor_options() const;
  /// Where the client of a node begins.
  [[nodiscard]] std::vector<base::Address> seed_brokers() const;
  [[nodiscard]] Nodes fenced_nodes() const;
  std::string metrics();
  HttpServer::Routes routes();

  const HostOptions options_;
  broker::Security security_;
  std::optional<int32_t> node_id_;
  bool is_alone_ = true;
  std::optional<base::Address> own_broker_;
  std::string cluster_id_;
  std::vector<Revision> files_;
  std::unique_ptr<broker::Node> broker_;
  std::optional<stream::Client> client_;
  std::unique_ptr<Supervisor> supervisor_;
  std::unique_ptr<StatusReporter> status_reporter_;
  std::unique_ptr<HttpServer> http_;
};

/// Gives a source its folders on this machine.
void configure_source(Source& source, const HostOptions& options);

std::string host_name();
/// The one spelling of a data folder's path that owners are compared by.
std::string canonical_folder(const std::string& path);

}  // namespace app
