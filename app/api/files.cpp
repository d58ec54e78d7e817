#include "app/api/files.h"

#include "app/api/embedded.h"
#include "base/files/whole_file.h"

namespace app {
namespace {

std::string path_of(std::string_view name) {
  if (name == "console/index.html") return "/";
  return name == "docs/reference/openapi.yaml" ? "/v1/openapi.yaml" : fmt::format("/{}", name);
}

const char* type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/plain; charset=utf-8";
}

}  // namespace

void add_file_routes(HttpServer::Routes& routes) {
  const char* checkout = std::getenv("WALTIDE_CONSOLE_SOURCE");
  for (const EmbeddedFile* file = kEmbeddedFiles; file->name != nullptr; ++file) {
    const std::string on_disk = checkout == nullptr ? "" : fmt::format("{}/{}", checkout, file->name);
    // The console must load before anyone has signed in.
    if (std::string_view(file->name).starts_with("console/"))
      routes.needs[path_of(file->name)] = HttpServer::Permission::kNone;
    routes.get[path_of(file->name)] = [file, on_disk](const std::string&) {
      base::Result<std::string> content = std::string(file->content);
      if (!on_disk.empty()) content = base::read_file(on_disk);
      if (!content) return json_reply(base::Failure(content.error()));
      return HttpServer::Reply{.body = *std::move(content), .type = type_of(file->name)};
    };
  }
}

}  // namespace app
