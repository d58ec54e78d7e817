#pragma once

#include "base/clock.h"
#include "base/text/json.h"

/// How commands call a running node, with command_login().
namespace app {

inline constexpr base::Seconds kNodeAnswerTimeout{60};

/// The body of a 200 reply to GET `path` from the server at `url`.
base::Result<std::string> http_get(const std::string& url, const std::string& path);

/// Posts a JSON object to one of a node's actions, and gives the object that it answers, or its error.
base::Result<base::Json> http_act(const std::string& url, const std::string& path, const base::Json& request,
                                  base::Seconds timeout = kNodeAnswerTimeout);

}  // namespace app
