#include "app/cli/pipeline/init_debezium.h"

#include "app/cli/common/output.h"
#include "app/pipeline/from_debezium/from_debezium.h"
#include "base/files/text_file.h"
#include "base/logging/log.h"
#include "base/text/text.h"

namespace app {

base::Result<> init_from_debezium(const std::string& file) {
  const base::Result<std::string> json = base::read_text_file(file);
  if (!json) return base::Failure(json.error());
  const base::Result<Translation> translation = translate_connector(*json);
  if (!translation) return base::within(translation.error(), "{}", file);
  print_line(base::trim(translation->pipeline_file));
  for (const std::string& remark : translation->remarks) base::log_warn("{}", remark);
  return {};
}

}  // namespace app
