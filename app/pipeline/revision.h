#pragma once

#include "app/pipeline/outline.h"
#include "base/config/setting.h"

namespace app {

/// One version of a pipeline.
struct Revision {
  Pipeline pipeline;
  /// Its file as a tree of texts, with each variable left as it is written. Null if it has no file.
  base::Json written;
  /// What it was parsed from. Empty if it has no file.
  std::string text;
  std::string file;
  std::map<std::string, std::string> variables;  ///< A hash of each used variable's value.

  static base::Result<Revision> parse(const std::string& text, const std::string& file,
                                      const base::Environment& environment, base::LeftOut* left_out = nullptr);
  /// From disk, with this process's environment.
  static base::Result<Revision> load(const std::string& file);

  /// Differs between two revisions if the component's settings do.
  [[nodiscard]] std::string digest(const Component& component) const;
  /// A digest of the values of the variables that `settings`, a part of `written`, refers to. A value that is read from
  /// a file can change between revisions.
  [[nodiscard]] std::string values_in(const base::Json& settings) const;
};

/// Revision::written of a file's text.
base::Result<base::Json> written_form(const std::string& text, const std::string& file);

struct Change {
  enum class Action { kAdd, kChange, kRemove };

  Action action = Action::kAdd;
  std::string kind;  ///< "source" or "sink".
  std::string name;
  std::vector<std::string> keys;  ///< Those that differ, of a component that changes. Their values may be secret.

  [[nodiscard]] std::string text() const;
  [[nodiscard]] base::Json json() const;
};

/// The changes from an earlier pipeline, with the components `before` and the file `written`, to `after`. If `running`
/// is given, a variable whose value differs from that revision's also counts as a change.
std::vector<Change> changes_between(const Outline& before, const base::Json& written, const Revision& after,
                                    const Revision* running = nullptr);

}  // namespace app
