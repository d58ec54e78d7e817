#pragma once

#include <memory>

#include "base/kafka/types.h"
#include "connectors/postgres/options.h"

namespace connectors::postgres {

std::unique_ptr<base::Worker> make_source(base::kafka::Cluster cluster, Options options);

}  // namespace connectors::postgres
