#pragma once

#include "app/node/host_options.h"
#include "base/net/address.h"
#include "broker/server/security.h"
#include "stream/rdkafka/types.h"

/// What a node's flags for TLS and authentication come to.
namespace app {

base::Result<broker::Security> security_of(const HostOptions& options);

/// Refuses to listen where strangers could get in or overhear a password, unless the flags say --insecure.
base::Result<> check_exposure(const HostOptions& options, std::string_view flag, const base::Address& address);

/// With which a node's own clients reach the brokers.
stream::Settings own_client_settings(const broker::Security& security);

}  // namespace app
