#include "app/cli/pipeline/apply.h"

#include <filesystem>

#include "app/cli/common/node_client.h"
#include "app/cli/common/output.h"
#include "app/pipeline/revision.h"
#include "base/files/text_file.h"
#include "base/text/text.h"

namespace app {
namespace {

using base::Json;
using base::Result;

Result<Json> request_of(const ApplyArguments& arguments) {
  Json request = Json::object({{"dry_run", arguments.dry_run},
                               {"confirm", arguments.yes},
                               {"offline", arguments.offline},
                               {"store_secrets", arguments.store_secrets},
                               {"take_over", arguments.take_over}});
  const Result<std::string> text = base::read_text_file(arguments.file);
  if (!text && !std::filesystem::is_regular_file(arguments.file) && arguments.remove && is_valid_name(arguments.file)) {
    request.set("remove", arguments.file);
    return request;
  }
  if (!text) return base::Failure(text.error());
  WT_ASSIGN(const Json written, written_form(*text, arguments.file));
  if (arguments.remove) {
    const std::string stem = to_valid_name(std::filesystem::path(arguments.file).stem().string());
    WT_ASSIGN(const std::string name,
              base::expand(written.has("name") ? written["name"].text() : stem, base::process_environment));
    request.set("remove", name);
    return request;
  }
  request.set("file", arguments.file);
  request.set("text", *text);
  return request;
}

void print_outcome(const ApplyArguments& arguments, const Json& answer) {
  if (arguments.dry_run) print_line("Nothing was changed, since this is a dry run.");
  if (!answer["applied"].boolean()) return;
  print_line(answer["running"].boolean() ? "Applied."
                                         : fmt::format("Applied, but not every worker has followed yet. See `{}`.",
                                                       base::waltide_command("status")));
}

}  // namespace

void print_changes(const Json& answer) {
  const std::vector<Json>& changes = answer["changes"].items();
  print_line(fmt::format("Pipeline {}{}", answer["name"].text(), changes.empty() ? " is up to date." : ":"));
  for (const Json& change : changes) {
    const std::string keys = base::join(change["keys"].texts(), ", ");
    print_line(fmt::format("  {:<6} {} {}{}", change["action"].text(), change["kind"].text(), change["name"].text(),
                           keys.empty() ? "" : " (" + keys + ")"));
  }
  for (const Json& warning : answer["warnings"].items()) print_line("Warning: " + warning.text());
}

Result<> apply_command(const ApplyArguments& arguments) {
  WT_ASSIGN(Json request, request_of(arguments));
  WT_ASSIGN(Json answer, http_act(arguments.server, "/v1/apply", request));
  if (!arguments.json) print_changes(answer);
  while (!arguments.dry_run && !answer["unconfirmed"].items().empty()) {
    const std::string names = base::join(answer["unconfirmed"].texts(), ", ");
    if (const Result<> confirmed = confirm(fmt::format("Remove {}?", names), "applied"); !confirmed) {
      if (arguments.json) print_line(answer.dump());
      return base::within(confirmed.error(), "this would remove {}", names);
    }
    std::vector<Json> agreed = request["confirm"].items();
    for (const Json& name : answer["unconfirmed"].items()) agreed.push_back(name);
    request.set("confirm", Json::array(std::move(agreed)));
    WT_ASSIGN(answer, http_act(arguments.server, "/v1/apply", request));
  }
  arguments.json ? void(print_line(answer.dump())) : print_outcome(arguments, answer);
  return {};
}

}  // namespace app
