#include "tests/support/clients.h"

#include "base/text/text.h"
#include "stream/connect.h"
#include "stream/native/native_backend.h"
#include "tests/support/expect.h"

namespace support {

stream::Client rdkafka_client(const BrokerList& list, stream::Settings more) {
  more.insert(list.settings.begin(), list.settings.end());
  return stream::outside_client(list.brokers, std::move(more));
}

stream::Client native_client(const std::string& brokers, const std::string& instance) {
  std::vector<base::Address> seeds;
  for (const std::string_view address : base::split(brokers, ',')) seeds.push_back(must(base::Address::parse(address)));
  return stream::Client(must(stream::native::make_backend({[seeds] { return seeds; }})), instance);
}

}  // namespace support
