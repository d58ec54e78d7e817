#pragma once

#include <functional>
#include <set>
#include <string>

#include "base/result.h"
#include "base/text/json.h"

namespace app {

/// A node's flags as they were written. node_flags.h describes them.
struct HostOptions {
  std::string data_dir = "./waltide-data";
  std::string listen = "127.0.0.1:9092";
  std::string advertise;
  std::string http = "127.0.0.1:8470";
  std::string http_names;
  std::string brokers;  ///< Use this cluster, and start no broker.
  std::string log_format = "text";
  std::string auto_create_topics = "false";
  std::string default_partitions = "1";
  std::string group_session_timeout = "45s";
  std::string group_heartbeat_interval = "5s";

  std::string node_id = "1";
  std::string roles = "broker,controller,worker";
  std::string cluster_listen;
  std::string cluster_advertise;
  std::string voters;
  std::string join;
  std::string rack;

  std::string tls_cert;
  std::string tls_key;
  std::string tls_ca;
  std::string tls_client_auth = "none";
  std::string secret_file;
  std::string max_connections = "10000";
  std::string max_request_memory = "256MB";
  std::string max_transaction_timeout = "1h";
  bool insecure = false;

  std::string config;           ///< A file that gives the flags that are not in `given`.
  std::set<std::string> given;  ///< The names of those on the command line or in the environment.
  /// Called on any thread if a node of a cluster has to stop.
  std::function<void(base::Result<>)> on_end;
  /// Answers /v1/reload, on any thread. Empty if the process has no pipeline file.
  std::function<base::Result<base::Json>()> reload;
};

}  // namespace app
