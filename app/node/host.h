#pragma once

#include "app/access/audit_log.h"
#include "app/access/authenticator.h"
#include "app/http/http_server.h"
#include "app/node/host_options.h"
#include "app/node/node_diagnosis.h"
#include "app/runtime/status/status_reporter.h"
#include "broker/node.h"
#include "stream/native/connection_pool.h"
#include "stream/native/transaction_admin.h"

namespace app {

/// Everything that one process runs: a node (unless it uses an external cluster), the supervisor, and the HTTP API.
class Host {
 public:
  /// If `files` has pipelines, waits until the node has joined its cluster or `stop` is requested. Does not start the
  /// supervisor.
  static base::Result<std::unique_ptr<Host>> open(const HostOptions& options, std::vector<Revision> files,
                                                  const std::vector<std::string>& only = {},
                                                  const std::stop_token& stop = {});
  base::Result<> start();

  [[nodiscard]] const stream::Client& client() const { return *client_; }
  /// As HOST:PORT,... Empty while a node without the broker role has not yet found a broker.
  [[nodiscard]] std::string brokers() const;
  /// The pipeline files that open() was given, after configure().
  [[nodiscard]] const std::vector<Revision>& files() const { return files_; }
  /// Sets each source's owner and local folders.
  void configure(Pipeline& pipeline) const;
  [[nodiscard]] std::string console_url() const;
  [[nodiscard]] Supervisor& supervisor() { return *supervisor_; }
  [[nodiscard]] StatusReporter& status_reporter() { return *status_reporter_; }
  [[nodiscard]] AuditLog& audit_log() { return *audit_log_; }

 private:
  explicit Host(HostOptions options) : options_(std::move(options)) {}
  base::Result<> start_node();
  base::Result<> learn_cluster_id(const std::stop_token& stop);
  [[nodiscard]] Supervisor::Options supervisor_options() const;
  /// The bootstrap brokers of the node's own client.
  [[nodiscard]] std::vector<base::Address> seed_brokers() const;
  [[nodiscard]] Nodes fenced_nodes() const;
  std::string metrics();
  void start_access();
  HttpServer::Routes routes();

  const HostOptions options_;
  broker::Security security_;
  std::optional<int32_t> node_id_;
  bool is_alone_ = true;
  std::optional<stream::native::OwnBroker> own_broker_;
  std::string cluster_id_;
  std::vector<Revision> files_;
  std::unique_ptr<broker::Node> broker_;
  std::optional<NodeDiagnosis> diagnosis_;
  std::optional<stream::Client> client_;
  std::unique_ptr<stream::native::TransactionAdmin> transactions_;  ///< Null in a process that is no node.
  std::unique_ptr<Supervisor> supervisor_;
  std::unique_ptr<StatusReporter> status_reporter_;
  std::unique_ptr<Authenticator> authenticator_;  ///< Null without authentication.
  std::unique_ptr<AuditLog> audit_log_;
  std::unique_ptr<HttpServer> http_;
};

/// Gives a source its folders on this machine.
void configure_source(Source& source, const HostOptions& options);

std::string host_name();
/// The canonical form of a data folder's path, for comparing owners.
std::string canonical_folder(const std::string& path);

}  // namespace app
