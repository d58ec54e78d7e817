#include "app/node/host.h"

#include <unistd.h>

#include "app/api/access_routes.h"
#include "app/api/apply_route.h"
#include "app/api/audit_routes.h"
#include "app/api/cluster_routes.h"
#include "app/api/component_routes.h"
#include "app/api/console_routes.h"
#include "app/api/health_routes.h"
#include "app/api/metrics.h"
#include "app/api/preview_routes.h"
#include "app/api/quota_routes.h"
#include "app/api/registry/registry_routes.h"
#include "app/api/reload_route.h"
#include "app/api/session_routes.h"
#include "app/api/topic_registry.h"
#include "app/checks/cluster_check.h"
#include "app/node/node_flags.h"
#include "app/node/security_flags.h"
#include "base/net/http_status.h"
#include "base/text/text.h"
#include "broker/security/credential_provider.h"
#include "stream/connect.h"
#include "stream/native/engine.h"
#include "stream/native/native_backend.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr base::Millis kReadyStep{20};
/// A node that is alone has no other broker to turn to.
constexpr base::Seconds kSingleBrokerTimeout{60};

base::Address on_loopback_if_wildcard(base::Address listen) {
  if (listen.host == "0.0.0.0") listen.host = "127.0.0.1";
  if (listen.host == "::") listen.host = "::1";
  return listen;
}

}  // namespace

std::string host_name() {
  char name[256] = {};
  ::gethostname(name, sizeof name - 1);
  return name;
}

std::string canonical_folder(const std::string& path) {
  std::error_code ignored;
  const auto folder = std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  return folder.has_filename() ? folder : folder.parent_path();
}

void configure_source(Source& source, const HostOptions& options) {
  const std::string folder = canonical_folder(options.data_dir);
  source.owner = {.host = host_name(), .data_dir = options.brokers.empty() ? folder : ""};
  source.store_folder = fmt::format("{}/rows/{}", folder, source.spec.name);
}

Result<> Host::start_node() {
  WT_ASSIGN(broker::NodeOptions node, node_options_of(options_));
  const bool is_broker = !node.cluster || node.cluster->is_broker;
  if (is_broker) WT_TRY(check_exposure(options_, "--listen", node.listen));
  if (node.cluster) WT_TRY(check_exposure(options_, "--cluster-listen", node.cluster->listen));
  node.security = security_;
  WT_ASSIGN(broker_, broker::Node::start(node));
  if (is_broker) own_broker_ = {node.advertised(), on_loopback_if_wildcard(node.listen)};
  node_id_ = node.node_id;
  is_alone_ = !node.cluster;
  diagnosis_.emplace(*broker_, canonical_folder(options_.data_dir), is_alone_);

  WT_ASSIGN(const auto engine,
            stream::native::Engine::start(
                {.seeds = [this] { return seed_brokers(); },
                 .own_broker = own_broker_,
                 .credentials = {security_.tls, std::string(controller::kBuiltInUser),
                                 security_.credential_provider ? security_.credential_provider->secret() : ""},
                 .request_timeout = is_alone_ ? kSingleBrokerTimeout : stream::broker_timeout()}));
  transactions_ = std::make_unique<stream::native::TransactionAdmin>(engine);
  // The lock on the data folder makes this name unique, so it is safe for static group membership. That is not used in
  // a cluster: work moves between nodes, and a static member keeps its partitions for a while after it has stopped.
  client_.emplace(stream::native::make_backend(engine), is_alone_ ? fmt::format("node-{}", options_.node_id) : "");
  return {};
}

Supervisor::Options Host::supervisor_options() const {
  Supervisor::Options supervisor{*client_, [this](Source& source) { configure_source(source, options_); }};
  if (!node_id_) return supervisor;
  supervisor.node = node_id_;
  supervisor.is_worker = options_.roles.contains("worker");
  supervisor.is_alone = is_alone_;
  supervisor.fenced = [this] { return fenced_nodes(); };
  return supervisor;
}

std::vector<base::Address> Host::seed_brokers() const {
  if (own_broker_) return {own_broker_->advertised};
  const Json view = broker_->describe_cluster();
  std::vector<base::Address> addresses;
  for (const Json& node : view["nodes"].items()) {
    const Result<base::Address> address = base::Address::parse(node["address"].text());
    if (address && node["state"].text() != "decommissioned") addresses.push_back(*address);
  }
  return addresses;
}

std::string Host::brokers() const {
  if (!broker_) return options_.brokers;
  std::vector<std::string> addresses;
  for (const base::Address& address : seed_brokers()) addresses.push_back(address.text());
  return base::join(addresses, ",");
}

Nodes Host::fenced_nodes() const {
  const Json view = broker_->describe_cluster();
  Nodes fenced;
  for (const Json& node : view["nodes"].items()) {
    if (node["state"].text() == "fenced") fenced.insert(static_cast<int32_t>(node["id"].integer()));
  }
  return fenced;
}

Result<> Host::learn_cluster_id(const std::stop_token& stop) {
  while (broker_ && !broker_->ready()) {
    if (!base::sleep_for(stop, kReadyStep)) return {};
  }
  const Result<std::string> id = client_->cluster_id();
  if (!id) return base::within(id.error(), "{}", brokers());
  cluster_id_ = *id;
  return {};
}

void Host::configure(Pipeline& pipeline) const {
  for (Source& source : pipeline.sources) {
    configure_source(source, options_);
    source.owner.cluster_id = cluster_id_;
  }
}

void Host::start_access() {
  const std::string folder = canonical_folder(options_.data_dir);
  audit_log_ = std::make_unique<AuditLog>(*client_, folder, node_id_ ? std::to_string(*node_id_) : host_name());
  if (security_.credential_provider)
    authenticator_ = std::make_unique<Authenticator>(broker_.get(), security_.credential_provider, *client_, folder);
}

Result<std::unique_ptr<Host>> Host::open(const HostOptions& options, std::vector<Revision> files,
                                         const std::vector<std::string>& only, const std::stop_token& stop) {
  WT_ASSIGN(const base::Address http, parse_address_flag("--http", options.http));
  if (!options.brokers.empty() && !(options.cluster_listen + options.voters + options.join).empty()) {
    return base::bad_usage("with --brokers this process is no node, so it cannot be part of a cluster")
        .fix("leave out --brokers, or --cluster-listen, --voters and --join");
  }
  WT_TRY(check_exposure(options, "--http", http));
  std::unique_ptr<Host> host(new Host(options));
  WT_ASSIGN(host->security_, security_of(options));
  if (options.brokers.empty()) {
    WT_TRY(host->start_node());
  } else if (files.empty()) {
    host->client_ = stream::outside_client(options.brokers);
  } else {
    WT_ASSIGN(host->client_, outside_cluster(options.brokers, files.front().pipeline));
  }
  host->supervisor_ = std::make_unique<Supervisor>(host->supervisor_options());
  std::function<Json()> describe_cluster;
  if (host->broker_) describe_cluster = [&node = *host->broker_] { return node.describe_cluster(); };
  host->status_reporter_ = std::make_unique<StatusReporter>(*host->supervisor_, std::move(describe_cluster));
  host->supervisor_->set_files(files, only);
  host->start_access();
  WT_ASSIGN(host->http_, HttpServer::start(http, host->routes(), host->security_.tls));
  if (files.empty()) return host;

  WT_TRY(host->learn_cluster_id(stop));
  for (Revision& file : files) host->configure(file.pipeline);
  host->supervisor_->set_files(files, only);
  host->files_ = std::move(files);
  return host;
}

std::string Host::console_url() const {
  return fmt::format("{}://{}/", security_.tls ? "https" : "http", options_.http);
}

Result<> Host::start() {
  WT_TRY(supervisor_->start());
  status_reporter_->start();
  return {};
}

std::string Host::metrics() {
  MetricSources readings{status_reporter_->status(), broker_ ? broker_->describe_cluster() : Json(),
                         supervisor_->records(), !broker_ || broker_->ready()};
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(options_.data_dir, error);
  if (!error) readings.disk = MetricSources::Disk{space.capacity, space.available};
  if (broker_) readings.transactions = broker_->transaction_figures();
  return metrics_text(readings);
}

HttpServer::Routes Host::routes() {
  using Reply = HttpServer::Reply;
  HttpServer::Routes routes;
  routes.get["/healthz"] = [](const std::string&) { return Reply{.body = "ok\n"}; };
  routes.get["/readyz"] = [this](const std::string&) {
    const std::optional<std::string_view> why = broker_ ? broker_->why_not_ready() : std::nullopt;
    return why ? Reply{base::http::kUnavailable, fmt::format("{}\n", *why)} : Reply{.body = "ok\n"};
  };
  add_health_routes(routes, *status_reporter_);
  routes.get["/metrics"] = [this](const std::string&) {
    return Reply{.body = metrics(), .type = "text/plain; version=0.0.4; charset=utf-8"};
  };
  routes.post["/v1/apply"] = action([this](const Json& request) { return apply_pipeline(*supervisor_, request); });
  add_reload_route(routes, options_.reload);
  routes.needs["/healthz"] = routes.needs["/readyz"] = HttpServer::Permission::kNone;
  add_session_routes(routes, authenticator_.get(), *audit_log_);
  add_audit_routes(routes, *audit_log_, *supervisor_);
  add_access_routes(routes, broker_.get());
  add_quota_routes(routes, broker_.get());
  add_supervisor_actions(routes, *supervisor_);
  add_preview_routes(routes, *supervisor_);
  add_cluster_routes(routes, broker_.get());
  add_registry_routes(routes, client(), broker_.get(), *audit_log_);
  return with_console(
      std::move(routes), client(), options_.http_names, broker_.get(), transactions_.get(),
      [this](const std::string& topic) { return registry_of_topic(*supervisor_->snapshot().specs, topic); });
}

}  // namespace app
