#include "app/node/node_flags.h"

#include <algorithm>

#include "base/config/setting.h"
#include "base/config/units.h"
#include "base/files/text_file.h"
#include "base/text/text.h"
#include "controller/metadata/proposal.h"

namespace app {
namespace {

using base::Result;
using enum NodeFlag::Of;

constexpr NodeFlag kFlags[] = {
    {"data-dir", &HostOptions::data_dir, kBoth, "Where the log is kept"},
    {"listen", &HostOptions::listen, kBoth, "HOST:PORT for Kafka clients"},
    {"advertise", &HostOptions::advertise, kBoth, "HOST:PORT that clients are told to use"},
    {"http", &HostOptions::http, kBoth, "HOST:PORT for the HTTP API"},
    {"http-names", &HostOptions::http_names, kBoth, "Further host names that browsers may call the console by"},
    {"brokers", &HostOptions::brokers, kRun, "Use this cluster, and start no broker"},
    {"node-id", &HostOptions::node_id, kBoth, "This node's number, which no other node of the cluster has"},
    {"auto-create-topics", &HostOptions::auto_create_topics, kBoth, "true creates a topic when a client first uses it"},
    {"default-partitions", &HostOptions::default_partitions, kBoth, "For a topic that is created without a number"},
    {"group-session-timeout", &HostOptions::group_session_timeout, kBoth,
     "How long a consumer with group.protocol=consumer may be silent"},
    {"group-heartbeat-interval", &HostOptions::group_heartbeat_interval, kBoth, "How often it reports"},
    {"roles", &HostOptions::roles, kServe, "Any of broker, controller and worker"},
    {"cluster-listen", &HostOptions::cluster_listen, kBoth, "HOST:PORT for other nodes"},
    {"cluster-advertise", &HostOptions::cluster_advertise, kBoth, "HOST:PORT that other nodes are told to use"},
    {"voters", &HostOptions::voters, kBoth, "The controllers' cluster addresses, as ID@HOST:PORT,..."},
    {"join", &HostOptions::join, kBoth, "Join the cluster of the node at this cluster address, and never found one"},
    {"rack", &HostOptions::rack, kBoth, "Replicas are spread over racks"},
    {"tls-cert", &HostOptions::tls_cert, kBoth, "A PEM certificate, which turns TLS on for every listener"},
    {"tls-key", &HostOptions::tls_key, kBoth, "Its key"},
    {"tls-ca", &HostOptions::tls_ca, kBoth, "Who may sign the certificates of other nodes and of clients"},
    {"tls-client-auth", &HostOptions::tls_client_auth, kBoth,
     "Whether clients show certificates: none, optional or required"},
    {"secret-file", &HostOptions::secret_file, kBoth, "Holds the cluster's secret, and turns authentication on"},
    {"max-connections", &HostOptions::max_connections, kBoth, "How many Kafka clients may be connected"},
    {"max-request-memory", &HostOptions::max_request_memory, kBoth, "How much all arriving Kafka requests may take"},
    {"max-transaction-timeout", &HostOptions::max_transaction_timeout, kBoth,
     "The longest transaction.timeout.ms that a Kafka producer may ask for"},
    {"log-format", &HostOptions::log_format, kBoth, "text, or json for one object a line"},
};

std::string with_underscores(std::string name) {
  std::ranges::replace(name, '-', '_');
  return name;
}

Result<std::optional<base::Address>> optional_address(std::string_view flag, const std::string& text) {
  if (text.empty()) return std::nullopt;
  WT_ASSIGN(base::Address address, parse_address_flag(flag, text));
  return address;
}

Result<broker::ConsumerGroupTiming> consumer_timing_of(const HostOptions& options) {
  const base::Millis session = base::parse_duration(options.group_session_timeout).value_or(base::Millis());
  if (session < base::Millis(100) || session > std::chrono::minutes(30)) {
    return base::bad_usage("--group-session-timeout: '{}' is no time from 100ms to 30m", options.group_session_timeout);
  }
  const base::Millis interval = base::parse_duration(options.group_heartbeat_interval).value_or(base::Millis());
  if (interval < base::Millis(10) || interval > session / 2) {
    return base::bad_usage("--group-heartbeat-interval: '{}' is no time from 10ms to half of the session timeout",
                           options.group_heartbeat_interval)
        .fix("give a shorter one, or raise --group-session-timeout");
  }
  return broker::ConsumerGroupTiming{session, interval};
}

Result<int32_t> parse_node_id(std::string_view flag, std::string_view text) {
  const std::optional<int32_t> id = base::parse_number<int32_t>(text);
  if (!id || *id < 0) return base::bad_usage("{}: '{}' is no node id", flag, text).fix("give a number from 0 up");
  return *id;
}

Result<std::map<int32_t, base::Address>> parse_voters(const std::string& text) {
  std::map<int32_t, base::Address> voters;
  if (text.empty()) return voters;
  for (const std::string_view item : base::split(text, ',')) {
    const std::string_view voter = base::trim(item);
    const size_t at = voter.find('@');
    if (at == std::string_view::npos) {
      return base::bad_usage("--voters: '{}' has no node id", voter).fix("write ID@HOST:PORT, such as 1@10.0.0.1:9093");
    }
    WT_ASSIGN(const int32_t id, parse_node_id("--voters", voter.substr(0, at)));
    WT_ASSIGN(const base::Address address, parse_address_flag("--voters", std::string(voter.substr(at + 1))));
    const bool shared = std::ranges::any_of(voters, [&](const auto& other) { return other.second == address; });
    if (shared || !voters.emplace(id, address).second) {
      return base::bad_usage("--voters: '{}' repeats an id or an address", voter).fix("list each controller once");
    }
  }
  return voters;
}

Result<> parse_roles(const std::string& text, broker::ClusterOptions& cluster) {
  cluster.is_broker = cluster.is_controller = false;
  for (const std::string_view item : base::split(text, ',')) {
    const std::string_view role = base::trim(item);
    cluster.is_broker |= role == "broker";
    cluster.is_controller |= role == "controller";
    if (role != "broker" && role != "controller" && role != "worker") {
      return base::bad_usage("--roles: '{}' is no role", role).fix("list any of broker, controller and worker");
    }
  }
  return {};
}

Result<std::optional<broker::ClusterOptions>> cluster_options_of(const HostOptions& options, int32_t node_id) {
  broker::ClusterOptions cluster{.on_end = options.on_end};
  WT_TRY(parse_roles(options.roles, cluster));
  WT_ASSIGN(cluster.voters, parse_voters(options.voters));
  WT_ASSIGN(cluster.join, optional_address("--join", options.join));
  WT_ASSIGN(cluster.advertise, optional_address("--cluster-advertise", options.cluster_advertise));
  WT_ASSIGN(std::optional<base::Address> listen, optional_address("--cluster-listen", options.cluster_listen));
  const bool is_listed = cluster.voters.contains(node_id);
  const bool knows_others = cluster.join || !cluster.voters.empty();
  if (is_listed && !cluster.is_controller) {
    return base::bad_usage("--voters lists node {}, which --roles does not make a controller", node_id)
        .fix("give this node another --node-id, or the controller role");
  }
  if (!cluster.is_controller && !knows_others) {
    return base::bad_usage("a node without the controller role needs a cluster to belong to")
        .fix("add --voters or --join");
  }
  if (!listen && is_listed) listen = cluster.voters.at(node_id);
  if (!listen) {
    if (!knows_others && !cluster.advertise && cluster.is_broker) return std::nullopt;
    return base::bad_usage("other nodes have no way to reach this one").fix("add --cluster-listen HOST:PORT");
  }
  if (cluster.join && cluster.join == cluster.advertise.value_or(*listen)) {
    return base::bad_usage("--join names this node itself").fix("give the --cluster-listen address of another node");
  }
  cluster.listen = *listen;
  return cluster;
}

}  // namespace

std::string NodeFlag::variable() const {
  std::string upper = with_underscores(name);
  for (char& letter : upper) letter = static_cast<char>(std::toupper(letter));
  return "WALTIDE_" + upper;
}

std::span<const NodeFlag> node_flags() { return kFlags; }

Result<> read_node_config(HostOptions& options, NodeFlag::Of command) {
  if (options.config.empty()) return {};
  const Result<std::string> text = base::read_text_file(options.config);
  if (!text) return base::within(text.error(), "--config");
  WT_ASSIGN(const base::Setting file, base::Setting::parse(*text, options.config, base::process_environment));
  base::Setting::Keys known = {"insecure"};
  for (const NodeFlag& flag : kFlags) {
    if (flag.belongs_to(command)) known.insert(known.end(), {with_underscores(flag.name), flag.name});
  }
  WT_TRY(file.expect_keys(known));
  if (file["insecure"].present() && !options.insecure) {
    WT_ASSIGN(options.insecure, file["insecure"].boolean());
  }
  for (const NodeFlag& flag : kFlags) {
    const base::Setting setting = file[flag.name].present() ? file[flag.name] : file[with_underscores(flag.name)];
    if (!setting.present() || options.given.contains(flag.name)) continue;
    WT_ASSIGN(const std::vector<base::Setting> items, setting.items());
    std::vector<std::string> words;
    for (const base::Setting& item : items) {
      WT_ASSIGN(words.emplace_back(), item.text());
    }
    options.*flag.value = base::join(words, ",");
  }
  return {};
}

Result<base::Address> parse_address_flag(std::string_view flag, const std::string& text) {
  Result<base::Address> address = base::Address::parse(text);
  if (!address) return base::within(address.error(), "{}", flag);
  return address;
}

Result<broker::NodeOptions> node_options_of(const HostOptions& options) {
  broker::NodeOptions node{.data_dir = options.data_dir};
  WT_ASSIGN(node.node_id, parse_node_id("--node-id", options.node_id));
  WT_ASSIGN(node.listen, parse_address_flag("--listen", options.listen));
  WT_ASSIGN(node.advertise, optional_address("--advertise", options.advertise));
  WT_ASSIGN(node.cluster, cluster_options_of(options, node.node_id));
  if (options.auto_create_topics != "true" && options.auto_create_topics != "false") {
    return base::bad_usage("--auto-create-topics: '{}' is no choice", options.auto_create_topics)
        .fix("give true or false");
  }
  node.auto_create_topics = options.auto_create_topics == "true";
  node.default_partitions = base::parse_number<int32_t>(options.default_partitions).value_or(0);
  if (node.default_partitions < 1 || node.default_partitions > controller::kMaxPartitionsPerTopic) {
    return base::bad_usage("--default-partitions: '{}' is no number from 1 to {}", options.default_partitions,
                           controller::kMaxPartitionsPerTopic);
  }
  WT_ASSIGN(node.consumer_timing, consumer_timing_of(options));
  node.limits.connections = base::parse_number<size_t>(options.max_connections).value_or(0);
  if (node.limits.connections == 0) {
    return base::bad_usage("--max-connections: '{}' is no number from 1 up", options.max_connections);
  }
  constexpr int64_t kLeastRequestMemory = 16 << 20;
  const int64_t request_bytes = base::parse_size(options.max_request_memory).value_or(0);
  if (request_bytes < kLeastRequestMemory)
    return base::bad_usage("--max-request-memory: '{}' is no size from 16MB up", options.max_request_memory);
  node.limits.request_bytes = request_bytes;
  node.transactions.max_timeout = base::parse_duration(options.max_transaction_timeout).value_or(base::Millis());
  if (node.transactions.max_timeout < base::Seconds(1) ||
      node.transactions.max_timeout > node.transactions.id_retention) {
    return base::bad_usage("--max-transaction-timeout: '{}' is no duration from 1s to 7d",
                           options.max_transaction_timeout);
  }
  if (!options.rack.empty()) node.rack = options.rack;
  return node;
}

}  // namespace app
