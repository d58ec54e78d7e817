#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text/json.h"

/// Takes the secrets out of a hook's settings as they are written, with variables unexpanded. No I/O.
namespace app {

/// Stands where text was taken out. It has the form of a variable, so a file that it is pasted into is refused.
inline constexpr std::string_view kHiddenVariable = "${HIDDEN}";

/// A part of a setting's text.
struct TextPiece {
  enum class Kind { kLiteral, kVariable, kPlaceholder };

  Kind kind = Kind::kLiteral;
  std::string_view text;

  /// Of a variable.
  [[nodiscard]] std::string name() const;
};

/// The pieces borrow `text`, and make it up in order. A variable inside a placeholder is part of the placeholder.
std::vector<TextPiece> pieces_of(std::string_view text);

/// `text` without the defaults of its variables, which can be secrets too.
std::string without_defaults(std::string_view text);

/// The same, and with `marker` for each literal. Placeholders stay.
std::string without_literals(std::string_view text, std::string_view marker);

/// For someone who may not see the file: all that is spelled out in the URL, the signing keys, a login, the TLS files
/// and the values of headers, other than those that name a media type or a client. Also the defaults of templates'
/// variables.
base::Json conceal_all(const base::Json& sink);

/// For the file's owner: only what looks like a secret, as `waltide apply` judges it, and a URL's login.
base::Json conceal_likely_secrets(const base::Json& sink);

/// The key of `sink` that names a kind of hook. Empty if it has none.
std::string hook_key_of(const base::Json& sink);

}  // namespace app
