#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "app/pipeline/pipeline.h"
#include "base/config/setting.h"
#include "base/text/json.h"

namespace app {

/// What is wrong with a draft, and where.
struct DraftProblem {
  std::string setting;              ///< As in `where`, `body` or `header Accept`. Empty if it is about no single one.
  base::Error error;                ///< Its message does not repeat the setting.
  std::optional<size_t> character;  ///< In the setting's text as it is written, counting from 1.
};

/// A hook's settings, made harmless for a preview. They go through the parser of pipeline files, but only those that
/// shape a request, so no file is read. A stand-in takes the place of each variable in a template, which need not be
/// set, and a key of our own that of the signing keys. No I/O.
class Draft {
 public:
  /// `written` is the sink's part of Revision::written. `environment` gives the variables in rules and placeholders,
  /// and those that hold a template.
  Draft(const base::Json& written, base::Environment environment);

  /// `pipeline` has the sources that `from` can name. The sink is a hook.
  base::Result<Sink> read(const std::string& name, const Pipeline& pipeline);

  /// `text`, which was made from the settings, with each stand-in as what it stands for.
  [[nodiscard]] std::string restore(std::string text) const;
  /// For an error of read(), or of fitting its sink to a table.
  [[nodiscard]] DraftProblem locate(const base::Error& error) const;

 private:
  [[nodiscard]] base::Json harmless_sink();
  [[nodiscard]] base::Json harmless_target(const sinks::Kind& kind, const base::Json& target);
  [[nodiscard]] base::Json harmless_template(const std::string& setting, const base::Json& value);
  [[nodiscard]] base::Json harmless_addresses(const std::string& setting, const base::Json& value);
  [[nodiscard]] std::string with_template_variables(const std::string& setting, const std::string& text) const;
  std::string stand_in(std::string_view shown, std::string_view prefix = {});
  std::string stand_in_address(std::string_view shown);

  const base::Json written_;
  const base::Environment environment_;
  const bool is_email_;
  std::string path_;                                            ///< Of the sink, as errors give it.
  std::map<std::string, std::string> texts_;                    ///< What the parser got, by setting.
  std::vector<std::pair<std::string, std::string>> stand_ins_;  ///< Each with what it stands for.
};

}  // namespace app
