#include "stream/connect.h"

#include "stream/rdkafka/rdkafka_backend.h"

namespace stream {

Client outside_client(std::string brokers, Settings settings) {
  return Client(rdkafka::make_backend(std::move(brokers), std::move(settings)));
}

}  // namespace stream
