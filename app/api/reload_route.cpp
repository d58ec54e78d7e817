#include "app/api/reload_route.h"

#include "app/http/request_keys.h"
#include "base/text/command_text.h"

namespace app {

void add_reload_route(HttpServer::Routes& routes, std::function<base::Result<base::Json>()> reload) {
  routes.post["/v1/reload"] = action([act = std::move(reload)](const base::Json& request) -> base::Result<base::Json> {
    WT_TRY(expect_keys(request, {}));
    if (act) return act();
    return base::fail(
               "this node runs only the pipelines that were applied to its cluster, and has no file to read again")
        .fix("change a pipeline with `{}`. A node's own flags change only with a restart",
             base::waltide_command("apply FILE"));
  });
}

}  // namespace app
