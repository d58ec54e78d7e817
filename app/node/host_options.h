#pragma once

#include <cstdint>
#include <string>

namespace app {

struct HostOptions {
  std::string data_dir = "./waltide-data";
  std::string listen = "127.0.0.1:9092";
  std::string advertise;
  std::string http = "127.0.0.1:8470";
  int32_t node_id = 1;
  std::string brokers;  ///< Use this cluster, and start no broker.
};

}  // namespace app
