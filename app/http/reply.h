#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "app/http/http_server.h"
#include "app/http/request_parser.h"

namespace app {

inline constexpr const char* kJsonType = "application/json";

/// A JSON object with the failure's `error` and `fix`.
HttpServer::Reply error_reply(int status, base::Failure failure);

/// Logs what a handler has thrown, and gives the reply that tells of it.
HttpServer::Reply internal_error(const std::exception& error);

/// The JSON object in a request's body.
base::Result<base::Json> parse_request(const std::string& body);

/// The bytes that answer `request`, with the security headers that every reply has, and compressed if it allows that.
std::string serialize_reply(const HttpServer::Reply& reply, const RequestHead& request);

}  // namespace app
