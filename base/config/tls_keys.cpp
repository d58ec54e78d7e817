#include "base/config/tls_keys.h"

#include "base/config/json_schema.h"
#include "base/files/whole_file.h"

namespace base {
namespace {

Result<std::string> read_pem_path(const Setting& setting) {
  if (!setting.present()) return std::string();
  WT_ASSIGN(std::string path, setting.text());
  // The value is not repeated, since it may be a key that was pasted in.
  const Result<std::string> content = read_file(path);
  if (content && content->contains("-----BEGIN ")) return path;
  return setting.refuse(bad_usage("{}", content ? "that file is not in PEM form" : "cannot read that file")
                            .fix("give the path of a PEM file, from the folder that Waltide runs in"));
}

}  // namespace

Result<TlsFiles> read_tls(const Setting& tls) {
  WT_TRY(tls.expect_keys({"ca", "cert", "key"}));
  TlsFiles files;
  WT_ASSIGN(files.ca, read_pem_path(tls["ca"]));
  WT_ASSIGN(files.cert, read_pem_path(tls["cert"]));
  WT_ASSIGN(files.key, read_pem_path(tls["key"]));
  if (!files.key.empty() && files.cert.empty())
    return tls.refuse(bad_usage("a key needs its certificate").fix("add cert"));
  return files;
}

Json tls_schema() {
  return json_schema::object(json_schema::properties({
      {"ca", "An authority to trust in place of the system's.", json_schema::text()},
      {"cert", "A client certificate.", json_schema::text()},
      {"key", "Its key.", json_schema::text()},
  }));
}

}  // namespace base
