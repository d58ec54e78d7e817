#pragma once

#include "stream/client/client.h"

namespace support {

/// Where a cluster is, and librdkafka's settings for it.
struct BrokerList {
  std::string brokers;
  stream::Settings settings;
};

/// A client that goes through librdkafka, with `more` on top of the list's settings.
stream::Client rdkafka_client(const BrokerList& list, stream::Settings more = {});

/// A client like a node's own. `brokers` is HOST:PORT,... and `instance` is as in stream::Client.
stream::Client native_client(const std::string& brokers, const std::string& instance = {});

/// Deletes all topics and groups, or throws. A group can go only once the sessions of its killed members have expired.
void empty_cluster(const stream::Client& client);

}  // namespace support
