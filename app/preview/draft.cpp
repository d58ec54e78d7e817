#include "app/preview/draft.h"

#include <algorithm>
#include <array>

#include "app/pipeline/sink_keys.h"
#include "app/preview/concealment.h"
#include "base/text/spelling.h"
#include "base/text/text.h"
#include "rules/node.h"
#include "sinks/hook/kind/keys.h"
#include "sinks/registry/registry.h"

namespace app {
namespace {

using base::Json;
using base::Result;

constexpr const char* kDraftFile = "draft";
constexpr size_t kMaxStandIns = 1000;
/// A stand-in is a number, which is valid in a URL, in a header, and anywhere that JSON has a value or text.
constexpr std::string_view kStandInDigits = "73910582846";
constexpr std::string_view kStandInOrigin = "https://preview.invalid/";
constexpr std::string_view kStandInMailServer = "smtp://preview.invalid/";
constexpr const char* kStandInKey = "whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

/// Of the keys that all hooks have, those that decide which requests there are. The others say how they are delivered.
constexpr std::array<std::string_view, 8> kKeysOfRequests = {"from",    "ops",   "where",    "becomes",
                                                             "initial", "batch", "cooldown", "per"};

/// Of an email sink's own keys, those that hold addresses, and those that only say how to reach the server.
constexpr std::array<std::string_view, 5> kKeysOfAddresses = {"from", "to", "cc", "bcc", "reply_to"};
constexpr std::array<std::string_view, 3> kKeysOfMailServer = {"user", "password", "starttls"};

size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string_view first_characters(std::string_view text, size_t count) {
  size_t size = 0;
  while (size < text.size() && ((text[size] & 0xC0) == 0x80 || count-- > 0)) ++size;
  return text.substr(0, size);
}

/// Where the path starts in a URL whose scheme or host has a variable, which can hold any part of a URL. Zero if
/// neither has one.
size_t variable_origin_size(std::string_view url) {
  size_t size = 0;
  bool has_variable = false;
  for (const TextPiece& piece : pieces_of(url)) {
    if (piece.kind == TextPiece::Kind::kPlaceholder) break;
    has_variable = has_variable || piece.kind == TextPiece::Kind::kVariable;
    const size_t scheme_end = piece.text.find("://");
    const size_t path = piece.text.find_first_of("/?", scheme_end == std::string_view::npos ? 0 : scheme_end + 3);
    const bool ends = piece.kind == TextPiece::Kind::kLiteral && path != std::string_view::npos;
    size += ends ? path : piece.text.size();
    if (ends) break;
  }
  return has_variable ? size : 0;
}

/// Whether a variable between these two parts of a list of addresses holds a whole address, and not a name or a domain.
bool is_whole_address(std::string_view before, std::string_view after) {
  before = base::trim(before);
  after = base::trim(after);
  return (before.empty() || before.ends_with(',') || before.ends_with('<')) &&
         (after.empty() || after.starts_with(',') || after.starts_with('>')) &&
         std::ranges::count(before, '"') % 2 == 0;
}

/// Keeps a key that shapes requests, and drops one that only tells how they are delivered. Any other loses its value,
/// and stays for the parser to refuse.
void copy_shared_key(const std::string& key, const Json& value, const Json& known, Json& into) {
  if (!known.has(key) && key != "from") return into.add(key, "unknown");
  if (std::ranges::count(kKeysOfRequests, key) > 0) into.add(key, value);
}

/// A preview runs no query, so of each lookup it needs only the name, and whether it gives many rows.
Json harmless_lookups(const Json& lookups) {
  Json harmless = Json::object();
  for (const std::string& name : lookups.keys()) {
    const std::string word = base::to_lower(lookups[name]["many"].text());
    const bool many = word == "true" || word == "yes" || word == "on";
    harmless.add(name, Json::object({{"sql", "SELECT 1"}, {"many", many}, {"postgres", "host=preview.invalid"}}));
  }
  return harmless;
}

Result<> check_kind_spelling(const Json& sink) {
  std::vector<std::string> kinds(sinks::registered_kinds().size());
  std::ranges::transform(sinks::registered_kinds(), kinds.begin(),
                         [](const sinks::Kind* kind) { return std::string(kind->name()); });
  for (const std::string& key : sink.keys()) {
    const std::optional<std::string> meant = base::near_miss(key, kinds);
    if (meant && *meant != key)
      return base::bad_usage("there is no kind of sink '{}'", key).fix("did you mean '{}'?", *meant);
  }
  return {};
}

}  // namespace

Draft::Draft(const Json& written, base::Environment environment)
    : written_(conceal_likely_secrets(written)),
      environment_(std::move(environment)),
      is_email_(hook_key_of(written) == "email") {}

Result<Sink> Draft::read(const std::string& name, const Pipeline& pipeline) {
  if (hook_key_of(written_).empty()) {
    WT_TRY(check_kind_spelling(written_));
    return base::bad_usage("sink {} is no hook, so it sends no requests", name)
        .fix("preview a {} sink", sinks::kind_titles(sinks::hook::is_hook_kind));
  }
  path_ = "sinks." + name;
  const Json file = Json::object({{"sinks", Json::object({{name, harmless_sink()}})}});
  if (stand_ins_.size() > kMaxStandIns) return base::bad_usage("the sink has more than {} variables", kMaxStandIns);
  // JSON is YAML.
  WT_ASSIGN(const base::Setting root, base::Setting::parse(file.dump(), kDraftFile, environment_));
  return read_sink(root["sinks"][name], pipeline);
}

Json Draft::harmless_sink() {
  const std::string kind = hook_key_of(written_);
  const Json known = sinks::hook::shared_keys();
  Json sink = Json::object();
  for (const std::string& key : written_.keys()) {
    const Json& value = written_[key];
    if (key == kind) {
      sink.add(key, harmless_target(*sinks::find_kind(kind), value));
    } else if (key == "lookups") {
      sink.add(key, harmless_lookups(value));
    } else if (key == "resolved") {
      sink.add(key, harmless_template(key, value));
    } else {
      copy_shared_key(key, value, known, sink);
    }
  }
  // What becomes of an event that cannot be sent depends on whether there are dead letters, and not on when.
  if (written_.has("dead_letter")) sink.add("dead_letter", Json::object({{"after", "1h"}}));
  return sink;
}

Json Draft::harmless_target(const sinks::Kind& kind, const Json& target) {
  if (target.type() != Json::Type::kObject) return harmless_template("url", target);
  const Json own = dynamic_cast<const sinks::hook::HookKind&>(kind).target_keys();
  const Json known = sinks::hook::with_delivery_keys(Json::object());
  Json harmless = Json::object();
  for (const std::string& key : target.keys()) {
    const Json& value = target[key];
    if (is_email_ && std::ranges::count(kKeysOfMailServer, key) > 0) continue;
    if (!own.has(key) && key != "resolved") {
      copy_shared_key(key, value, known, harmless);
    } else if (key == "secret") {
      harmless.add(key, kStandInKey);
    } else if (is_email_ && std::ranges::count(kKeysOfAddresses, key) > 0) {
      harmless.add(key, harmless_addresses(key, value));
    } else if (key == "headers" && value.type() == Json::Type::kObject) {
      Json headers = Json::object();
      for (const std::string& name : value.keys()) headers.add(name, harmless_template("header " + name, value[name]));
      harmless.add(key, std::move(headers));
    } else {
      harmless.add(key, harmless_template(key, value));
    }
  }
  return harmless;
}

/// A variable that holds placeholders has to be expanded. Of a URL or a header, only those are taken.
std::string Draft::with_template_variables(const std::string& setting, const std::string& text) const {
  const bool is_secret = setting == "url" || setting.starts_with("header ");
  std::string out;
  for (const TextPiece& piece : pieces_of(text)) {
    const std::string value = piece.kind == TextPiece::Kind::kVariable ? environment_(piece.name()).value_or("") : "";
    if (!value.contains("{{")) {
      out += piece.text;
    } else {
      out += is_secret ? without_literals(value, without_defaults(piece.text)) : value;
    }
  }
  return out;
}

Json Draft::harmless_template(const std::string& setting, const Json& value) {
  // A method, or the `true` of `resolved`, is no secret, and no stand-in would be valid there.
  const bool is_one_variable = pieces_of(value.text()).size() == 1 && value.text().starts_with("${");
  if (value.type() != Json::Type::kString || setting == "method" || (setting == "resolved" && is_one_variable))
    return value;
  const std::string whole = with_template_variables(setting, std::string(base::trim(value.text())));
  const size_t origin = setting == "url" ? variable_origin_size(whole) : 0;
  std::string text = origin == 0 ? ""
                                 : stand_in(without_defaults(whole.substr(0, origin)),
                                            is_email_ ? kStandInMailServer : kStandInOrigin);
  for (const TextPiece& piece : pieces_of(std::string_view(whole).substr(origin)))
    text += piece.kind == TextPiece::Kind::kVariable ? stand_in(without_defaults(piece.text)) : std::string(piece.text);
  return texts_[setting] = text;
}

Json Draft::harmless_addresses(const std::string& setting, const Json& value) {
  const Json list = value.type() == Json::Type::kArray ? value : Json::array({value});
  std::vector<std::string> entries;
  for (const Json& entry : list.items()) {
    if (entry.type() != Json::Type::kString) return value;
    entries.emplace_back(base::trim(entry.text()));
  }
  const std::string whole = with_template_variables(setting, base::join(entries, ", "));
  std::string text;
  size_t end = 0;
  for (const TextPiece& piece : pieces_of(whole)) {
    end += piece.text.size();
    if (piece.kind != TextPiece::Kind::kVariable) {
      text += piece.text;
    } else if (is_whole_address(text, std::string_view(whole).substr(end))) {
      text += stand_in_address(without_defaults(piece.text));
    } else {
      text += stand_in(without_defaults(piece.text));
    }
  }
  return texts_[setting] = text;
}

std::string Draft::stand_in_address(std::string_view shown) {
  const std::string number = fmt::format("{}{:04}", kStandInDigits, stand_ins_.size());
  std::string address = stand_in(shown, number + "@");
  // A Message-ID ends in the sender's domain.
  stand_ins_.emplace_back("@" + number, fmt::format("@(the domain of {})", shown));
  return address;
}

std::string Draft::stand_in(std::string_view shown, std::string_view prefix) {
  return stand_ins_.emplace_back(fmt::format("{}{}{:04}", prefix, kStandInDigits, stand_ins_.size()), shown).first;
}

std::string Draft::restore(std::string text) const {
  if (!text.contains(kStandInDigits)) return text;
  for (const auto& [token, shown] : stand_ins_) {
    for (size_t at = text.find(token); at != std::string::npos; at = text.find(token, at + shown.size()))
      text.replace(at, token.size(), shown);
  }
  return text;
}

DraftProblem Draft::locate(const base::Error& error) const {
  constexpr std::array<std::string_view, 8> kSettings = {"from",   "where", "becomes", "url",
                                                         "method", "body",  "text",    "resolved"};
  DraftProblem problem;
  std::string_view message = error.message;
  const auto take_label = [&] {
    const size_t end = message.find(": ");
    const std::string_view label = message.substr(0, end);
    message.remove_prefix(end == std::string_view::npos ? message.size() : end + 2);
    return label;
  };
  // The parser starts with the file, the line and the path. A hook's own checks start with a setting's name.
  if (const std::string place = fmt::format("{}:1: {}", kDraftFile, path_); message.starts_with(place)) {
    message.remove_prefix(place.size());
    const std::string_view path = take_label();
    const size_t header = path.find(".headers.");
    problem.setting = header == std::string_view::npos
                          ? std::string(path.substr(path.rfind('.') + 1))
                          : fmt::format("header {}", path.substr(path.find('.', header + 1) + 1));
    // The sink has a `from` of its own.
    if (path == ".email.from") problem.setting = path.substr(1);
  }
  const std::string label(message.substr(0, message.find(": ")));
  if (label.size() < message.size() && (std::ranges::count(kSettings, label) > 0 || texts_.contains(label)))
    problem.setting = take_label();
  problem.error = {error.kind, restore(std::string(message)), restore(error.fix)};
  problem.character = rules::character_of(problem.error);
  if (const auto text = texts_.find(problem.setting); problem.character && text != texts_.end()) {
    problem.character = characters_in(restore(std::string(first_characters(text->second, *problem.character - 1)))) + 1;
    rules::set_character(problem.error, *problem.character);
  }
  return problem;
}

}  // namespace app
