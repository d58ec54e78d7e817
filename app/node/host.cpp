#include "app/node/host.h"

#include <unistd.h>

#include "app/api/access_routes.h"
#include "app/api/apply_route.h"
#include "app/api/cluster_routes.h"
#include "app/api/component_routes.h"
#include "app/api/console_routes.h"
#include "app/api/metrics.h"
#include "app/checks/cluster_check.h"
#include "app/node/node_flags.h"
#include "app/node/security_flags.h"
#include "base/net/http_status.h"
#include "base/text/text.h"
#include "broker/server/traffic.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr base::Millis kReadyStep{20};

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

void settle_source(Source& source, const HostOptions& options) {
  const std::string folder = canonical_folder(options.data_dir);
  source.owner = {.host = host_name(), .data_dir = options.brokers.empty() ? folder : ""};
  source.store_folder = fmt::format("{}/rows/{}", folder, source.spec.name);
}

Result<> Host::start_node(Supervisor::Options& supervisor) {
  WT_ASSIGN(broker::NodeOptions node, node_options_of(options_));
  const bool is_broker = !node.cluster || node.cluster->is_broker;
  if (is_broker) WT_TRY(check_exposure(options_, "--listen", node.listen));
  if (node.cluster) WT_TRY(check_exposure(options_, "--cluster-listen", node.cluster->listen));
  node.security = security_;
  WT_ASSIGN(broker_, broker::Node::start(node));
  cluster_.settings = own_client_settings(security_);
  // The certificate names the node as clients call it.
  const bool is_wildcard = node.listen.host == "0.0.0.0" || node.listen.host == "::";
  if (security_.tls)
    node.listen =
        node.advertise.value_or(base::Address{is_wildcard ? host_name() : node.listen.host, node.listen.port});
  if (node.listen.host == "0.0.0.0") node.listen.host = "127.0.0.1";
  if (node.listen.host == "::") node.listen.host = "::1";
  if (is_broker) cluster_.brokers = node.listen.text();
  // The lock on the data folder makes sure that no other process goes by this name. In a cluster work moves, and a
  // static member would keep its partitions for a while after it has stopped.
  if (!node.cluster) cluster_.instance = fmt::format("node-{}", options_.node_id);
  supervisor.node = node.node_id;
  supervisor.is_worker = options_.roles.contains("worker");
  supervisor.is_alone = !node.cluster;
  supervisor.fenced = [this] { return fenced_nodes(); };
  return {};
}

stream::Cluster Host::cluster() const {
  if (!cluster_.brokers.empty()) return cluster_;
  const Json view = broker_->describe_cluster();
  std::vector<std::string> addresses;
  for (const Json& node : view["nodes"].items()) {
    if (!node["address"].is_null() && node["state"].text() != "decommissioned")
      addresses.push_back(node["address"].text());
  }
  return {base::join(addresses, ","), {}, cluster_.settings};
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
  WT_ASSIGN(const auto admin, stream::Admin::connect(cluster_));
  const Result<std::string> id = admin.cluster_id();
  if (!id) return base::within(id.error(), "{}", cluster_.brokers);
  cluster_id_ = *id;
  return {};
}

void Host::settle(Pipeline& pipeline) const {
  for (Source& source : pipeline.sources) {
    settle_source(source, options_);
    source.owner.cluster_id = cluster_id_;
  }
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
  host->cluster_.brokers = options.brokers;
  if (!options.brokers.empty() && !files.empty()) {
    WT_ASSIGN(host->cluster_, outside_cluster(options.brokers, files.front().pipeline));
  }
  Supervisor::Options supervisor{[self = host.get()] { return self->cluster(); },
                                 [self = host.get()](Source& source) { settle_source(source, self->options_); }};
  if (options.brokers.empty()) WT_TRY(host->start_node(supervisor));
  host->supervisor_ = std::make_unique<Supervisor>(std::move(supervisor));
  host->status_reporter_ = std::make_unique<StatusReporter>(*host->supervisor_);
  host->supervisor_->set_files(files, only);
  WT_ASSIGN(host->http_, HttpServer::start(http, host->routes(), host->security_.tls));
  if (files.empty()) return host;

  WT_TRY(host->learn_cluster_id(stop));
  for (Revision& file : files) host->settle(file.pipeline);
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
  const broker::Traffic& traffic = broker::traffic();
  readings.traffic = Json::object({{"connections", traffic.connections.load()},
                                   {"requests", traffic.requests.load()},
                                   {"received_bytes", traffic.received_bytes.load()},
                                   {"sent_bytes", traffic.sent_bytes.load()}});
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(options_.data_dir, error);
  if (!error) readings.disk = MetricSources::Disk{space.capacity, space.available};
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
  routes.get["/v1/health"] = [this](const std::string&) {
    const std::optional<base::Error> trouble = status_reporter_->trouble();
    return trouble ? Reply{base::http::kUnavailable, trouble->text() + "\n"} : Reply{.body = "ok\n"};
  };
  routes.get["/v1/status"] = [this](const std::string&) {
    return Reply{.body = status_reporter_->status().dump() + "\n", .type = "application/json"};
  };
  routes.get["/v1/history"] =
      action([this](const Json& query) { return status_reporter_->history(query["name"].text()); });
  routes.get["/metrics"] = [this](const std::string&) {
    return Reply{.body = metrics(), .type = "text/plain; version=0.0.4; charset=utf-8"};
  };
  routes.post["/v1/apply"] = action([this](const Json& request) { return apply_pipeline(*supervisor_, request); });
  routes.needs["/healthz"] = routes.needs["/readyz"] = HttpServer::Right::kNone;
  add_access_routes(routes, broker_.get(), security_.keyring);
  add_supervisor_actions(routes, *supervisor_);
  add_cluster_routes(routes, broker_.get());
  return with_console(std::move(routes), [this] { return cluster(); }, options_.http_names);
}

}  // namespace app
