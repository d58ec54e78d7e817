#include "base/config/setting.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>

#include "base/files/whole_file.h"
#include "base/text/spelling.h"
#include "base/text/text.h"

namespace base {
namespace {

constexpr size_t kMaxFileBytes = 4 << 20;
/// Aliases can make a short file stand for a huge or endless one.
constexpr size_t kMaxValues = 200000;
constexpr size_t kMaxExpandedBytes = 16 << 20;
constexpr int kMaxDepth = 32;

bool is_variable_name(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; });
}

/// Rejects stray characters from editors and web pages, which YAML would misread or refuse with a misleading error.
Result<> check_line(std::string_view line) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  const size_t start = line.find_first_not_of(" \t\r");
  if (start == std::string_view::npos || line[start] == '#') return {};
  if (line.substr(0, start).contains('\t')) {
    return bad_usage("this line is indented with a tab, which YAML does not allow").fix("use spaces");
  }
  if (line.starts_with("```")) return bad_usage("this line is a Markdown fence").fix("remove it");
  const std::string_view content = line.substr(start);
  const size_t key_end = content.find_first_of(":'\" ");
  if (content.starts_with(kNoBreakSpace) || (key_end != std::string_view::npos && content[key_end] == ':' &&
                                             content.substr(key_end + 1).starts_with(kNoBreakSpace))) {
    return bad_usage("this line has a no-break space where YAML needs a plain one").fix("type the spaces again");
  }
  return {};
}

/// yaml-cpp ends a line only at a line feed.
std::string with_line_feeds(std::string text) {
  if (!text.contains('\n')) std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace

std::optional<std::string> process_environment(const std::string& name) {
  // Whoever may apply a pipeline must not get at the node's own secrets.
  if (name == "WALTIDE_SECRET" || name == "WALTIDE_PASSWORD") return std::nullopt;
  if (const char* value = std::getenv(name.c_str())) return value;
  const char* file = std::getenv((name + "_FILE").c_str());
  if (file == nullptr) return std::nullopt;
  const Result<std::string> text = read_file(file);
  return text ? std::optional(std::string(trim(*text))) : std::nullopt;
}

Result<std::string> expand(std::string_view text, const Environment& environment) {
  std::string out;
  for (size_t start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
    out += text.substr(0, start);
    const bool escaped = start > 0 && text[start - 1] == '$';
    text.remove_prefix(start + 2);
    if (escaped) {
      out += '{';
      continue;
    }
    const std::string_view inside = text.substr(0, text.find('}'));
    const std::string name(inside.substr(0, inside.find(":-")));
    if (inside.size() == text.size() || !is_variable_name(name)) {
      return bad_usage("a variable is not written as ${{NAME}} or ${{NAME:-default}}")
          .fix("for a plain ${{, write $${{");
    }
    const bool has_default = name.size() < inside.size();
    const std::optional<std::string> value = environment(name);
    if (!value && environment(name + "_FILE")) {
      return bad_usage("the file that {}_FILE names cannot be used", name).fix("check its path, and who may read it");
    }
    if (!value && !has_default) {
      return bad_usage("variable {} is not set", name)
          .fix("export {}, or give a default with ${{{}:-VALUE}}", name, name);
    }
    out += has_default && value.value_or("").empty() ? inside.substr(name.size() + 2) : std::string_view(*value);
    text.remove_prefix(inside.size() + 1);
  }
  return out.append(text);
}

class SettingBuilder {
 public:
  SettingBuilder(const Environment& environment, LeftOut* left_out) : environment_(environment), left_out_(left_out) {}

  Result<> fill(Setting& setting, const YAML::Node& node, int depth) {
    ++values_;
    bytes_ += setting.file_.size() + setting.path_.size() + (node.IsScalar() ? node.Scalar().size() : 0);
    if (values_ > kMaxValues || bytes_ > kMaxExpandedBytes || depth > kMaxDepth)
      return setting.refuse(bad_usage("the file is too large or too deeply nested"));
    if (node.IsScalar()) {
      setting.kind_ = Setting::Kind::kScalar;
      const Result<std::string> expanded = expand(node.Scalar(), environment_);
      if (!expanded && sink_.empty()) return setting.refuse(expanded.error());
      // The sink stays in the tree, so that every node can see which sources have one.
      if (!expanded) left_out_->emplace(sink_, setting.refuse(expanded.error()).error());
      setting.text_ = trim(expanded.value_or(node.Scalar()));
    } else if (node.IsSequence()) {
      setting.kind_ = Setting::Kind::kList;
      for (const YAML::Node& item : node) {
        Setting& child = setting.children_.emplace_back(setting.child(""));
        child.line_ = item.Mark().line + 1;
        WT_TRY(fill(child, item, depth + 1));
      }
    } else if (node.IsMap()) {
      setting.kind_ = Setting::Kind::kMapping;
      return fill_mapping(setting, node, depth);
    }
    return {};
  }

 private:
  Result<> fill_mapping(Setting& setting, const YAML::Node& node, int depth) {
    std::map<std::string, int> lines;
    std::vector<Setting> merged;
    for (const auto& entry : node) {
      if (!entry.first.IsScalar()) {
        return setting.refuse(bad_usage("a key is not plain text").fix("put a value that starts with {{ in quotes"));
      }
      const std::string& key = entry.first.Scalar();
      Setting child = setting.child(key == "<<" ? "" : key);
      child.line_ = entry.first.Mark().line + 1;
      if (const auto [first, is_new] = lines.emplace(key, child.line_); !is_new) {
        return child.refuse(bad_usage("this key is already on line {}", first->second).fix("remove one of the two"));
      }
      const bool may_leave_out = left_out_ != nullptr && setting.path_ == "sinks" && key != "<<";
      if (may_leave_out) sink_ = key;
      Result<> filled = fill(child, entry.second, depth + 1);
      if (may_leave_out) sink_.clear();
      if (!filled) {
        if (!may_leave_out) return filled;
        left_out_->emplace(key, filled.error());
        continue;
      }
      if (key != "<<") {
        setting.children_.push_back(std::move(child));
        continue;
      }
      for (const Setting& part : child.kind_ == Setting::Kind::kList ? child.children_ : std::vector{child}) {
        if (!part.is_mapping()) {
          return child.refuse(bad_usage("<< takes keys and values").fix("name an anchor with a star, as in <<: *NAME"));
        }
        merged.insert(merged.end(), part.children_.begin(), part.children_.end());
      }
    }
    for (Setting& child : merged) {
      if (lines.emplace(child.key_, child.line_).second) setting.children_.push_back(std::move(child));
    }
    return {};
  }

  const Environment& environment_;
  LeftOut* const left_out_;
  std::string sink_;  ///< The one being read, if it may be left out.
  size_t values_ = 0;
  size_t bytes_ = 0;
};

Result<Setting> Setting::parse(const std::string& text, const std::string& file, const Environment& environment,
                               LeftOut* left_out) {
  Setting root;
  root.file_ = file;
  if (text.size() > kMaxFileBytes) return root.refuse(bad_usage("the file is larger than {} MB", kMaxFileBytes >> 20));
  const std::string lines = with_line_feeds(text);
  for (const std::string_view line : split(lines, '\n')) {
    if (const Result<> plain = check_line(line); !plain) return root.refuse(plain.error());
    ++root.line_;
  }
  root.line_ = 1;
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(lines);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() > 1) {
      root.line_ = documents[1].Mark().line + 1;
      return root.refuse(bad_usage("a second YAML document starts here").fix("give each pipeline a file of its own"));
    }
    if (!documents.empty()) WT_TRY(SettingBuilder(environment, left_out).fill(root, documents[0], 0));
  } catch (const YAML::Exception& error) {
    root.line_ = std::max(error.mark.line, 0) + 1;
    return root.refuse(bad_usage("not valid YAML: {}", error.msg)
                           .fix("check the indentation, and quote values that hold ': ' or start with {{, [, * or &"));
  }
  return root;
}

Setting Setting::child(const std::string& key) const {
  Setting made;
  made.file_ = file_;
  made.line_ = line_;
  made.key_ = key;
  made.path_ = path_ + (path_.empty() || key.empty() ? "" : ".") + key;
  return made;
}

Setting Setting::operator[](const std::string& key) const {
  const auto found = std::ranges::find(children_, key, &Setting::key_);
  return is_mapping() && found != children_.end() ? *found : child(key);
}

Failure Setting::refuse(Error error) const {
  error.kind = ErrorKind::kUsage;
  return within(std::move(error), "{}:{}{}{}", file_, line_, path_.empty() ? "" : ": ", path_);
}

Result<std::vector<Setting>> Setting::entries() const {
  if (present() && !is_mapping()) return refuse(bad_usage("expected keys and values, each as `key: value`"));
  return children_;
}

Result<> Setting::expect_keys(const Keys& known, const Keys& planned) const {
  WT_TRY(entries());
  for (const Setting& entry : children_) {
    if (std::ranges::count(planned, entry.key_) > 0) {
      return entry.refuse(bad_usage("this version of Waltide does not support '{}'", entry.key_).fix("remove it"));
    }
    if (std::ranges::count(known, entry.key_) == 0) {
      return entry.refuse(bad_usage("unknown key '{}'", entry.key_).fix("{}", spelling_advice(entry.key_, known)));
    }
    if (!entry.present()) return entry.refuse(bad_usage("this key has no value").fix("give it one, or remove it"));
  }
  return {};
}

Result<std::vector<Setting>> Setting::items() const {
  if (kind_ == Kind::kScalar) return std::vector{*this};
  if (kind_ == Kind::kAbsent) return refuse(bad_usage("this key is required"));
  if (kind_ != Kind::kList) return refuse(bad_usage("expected a value or a list of values"));
  return children_;
}

Result<std::string> Setting::text() const {
  if (kind_ == Kind::kAbsent) return refuse(bad_usage("this key is required"));
  if (kind_ != Kind::kScalar)
    return refuse(bad_usage("expected a single value").fix("if it starts with {{ or [, put it in quotes"));
  if (text_.empty()) return refuse(bad_usage("the value is empty"));
  return text_;
}

Result<int64_t> Setting::integer(int64_t least, int64_t most) const {
  WT_ASSIGN(const std::string value, text());
  if (const auto number = parse_number<int64_t>(value); number && *number >= least && *number <= most) return *number;
  return refuse(bad_usage("'{}' is not a whole number from {} to {}", value, least, most));
}

Result<bool> Setting::boolean() const {
  WT_ASSIGN(const size_t word, choice({"true", "false", "yes", "no", "on", "off"}));
  return word % 2 == 0;
}

Result<size_t> Setting::choice(const Keys& words) const {
  WT_ASSIGN(const std::string value, text());
  const auto found = std::ranges::find(words, to_lower(value));
  if (found != words.end()) return static_cast<size_t>(found - words.begin());
  return refuse(bad_usage("'{}' is not supported here", value)
                    .fix("use {}{}", words.size() > 1 ? "one of " : "", join(words, ", ")));
}

}  // namespace base
