#include "schemas/avro/compatibility.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text/text.h"

namespace schemas::avro {
namespace {

/// Aliases let each type of one schema meet each of the other.
constexpr size_t kMaxResolutionSteps = 5'000'000;

bool is_promoted(Kind writer, Kind reader) {
  using enum Kind;
  switch (writer) {
    case kInt:
      return reader == kLong || reader == kFloat || reader == kDouble;
    case kLong:
      return reader == kFloat || reader == kDouble;
    case kFloat:
      return reader == kDouble;
    case kString:
      return reader == kBytes;
    case kBytes:
      return reader == kString;
    default:
      return false;
  }
}

/// Types without a name match too.
bool names_match(const Type& reader, const Type& writer) {
  return reader.short_name() == writer.short_name() || std::ranges::count(reader.aliases, writer.name) > 0;
}

/// Empty unless the type is a date or a time.
std::string_view time_unit_of(const Type& type) {
  const std::string_view name = type.logical_type;
  if (name == "date") return "days";
  const bool is_time =
      name.starts_with("time-") || name.starts_with("timestamp-") || name.starts_with("local-timestamp-");
  return is_time ? name.substr(name.rfind('-') + 1) : "";
}

std::string type_label(const Type& type) {
  if (type.logical_type == "decimal") return fmt::format("decimal({},{})", type.precision, type.scale);
  if (!time_unit_of(type).empty()) return base::abbreviate(type.logical_type, 80);
  return type.name.empty() ? std::string(kind_name(type.kind)) : fmt::format("{} {}", kind_name(type.kind), type.name);
}

bool changes_meaning(const Type& reader, const Type& writer) {
  if (reader.logical_type == "decimal" && writer.logical_type == "decimal") {
    return reader.scale != writer.scale || reader.precision < writer.precision;
  }
  return !time_unit_of(reader).empty() && !time_unit_of(writer).empty() && time_unit_of(reader) != time_unit_of(writer);
}

/// Visits each pair of types that resolution brings together, once. It keeps a queue, since types can contain
/// themselves, and names let them nest deeper than a stack allows.
class ResolutionCheck {
 public:
  using Problem = std::optional<std::string>;

  Problem run(const Type& reader, const Type& writer) {
    add(reader, writer, {});
    for (; current_ < pairs_.size(); ++current_) {
      const Problem problem = check(*pairs_[current_].reader, *pairs_[current_].writer);
      if (is_exhausted()) return "the two schemas are too intricate to compare";
      if (!problem) continue;
      const std::string path = current_path();
      return path.empty() ? problem : fmt::format("in field {}, {}", path, *problem);
    }
    return std::nullopt;
  }

 private:
  struct Pair {
    const Type* reader;
    const Type* writer;
    size_t parent;
    std::string_view field;  ///< That leads here from the parent, if that is a record.
  };

  [[nodiscard]] bool is_exhausted() const { return steps_ > kMaxResolutionSteps; }

  void add(const Type& reader, const Type& writer, std::string_view field) {
    constexpr size_t kStepsOfAPair = 10;
    steps_ += kStepsOfAPair;
    if (seen_.emplace(&reader, &writer).second) pairs_.push_back({&reader, &writer, current_, field});
  }

  [[nodiscard]] std::string current_path() const {
    std::vector<std::string> fields;
    for (size_t at = current_; at != 0; at = pairs_[at].parent) {
      if (!pairs_[at].field.empty()) fields.emplace_back(pairs_[at].field);
    }
    std::ranges::reverse(fields);
    return base::abbreviate(base::join(fields, "."), 500);
  }

  Problem check(const Type& reader, const Type& writer) {
    if (writer.kind == Kind::kUnion) {
      for (const Type* branch : writer.branches) add(reader, *branch, {});
      return std::nullopt;
    }
    if (reader.kind == Kind::kUnion) {
      const Type* branch = branch_for(reader, writer);
      if (branch == nullptr) return fmt::format("the reader's union has no branch for {}", type_label(writer));
      add(*branch, writer, {});
      return std::nullopt;
    }
    steps_ += reader.aliases.size();
    const bool matches =
        reader.kind == writer.kind ? names_match(reader, writer) : is_promoted(writer.kind, reader.kind);
    if (!matches || changes_meaning(reader, writer)) {
      return fmt::format("{} cannot be read as {}", type_label(writer), type_label(reader));
    }
    if (reader.size != writer.size) {
      return fmt::format("{} has {} bytes, and the reader expects {}", type_label(writer), writer.size, reader.size);
    }
    if (reader.element != nullptr) add(*reader.element, *writer.element, {});
    if (reader.kind == Kind::kEnum) return check_symbols(reader, writer);
    return reader.kind == Kind::kRecord ? check_fields(reader, writer) : std::nullopt;
  }

  /// The one that readers pick: the closest match, whether or not what it holds can then be read.
  const Type* branch_for(const Type& reader, const Type& writer) {
    const Type* similar = nullptr;
    const Type* promoted = nullptr;
    for (const Type* branch : reader.branches) {
      steps_ += 1 + branch->aliases.size();
      if (branch->kind == writer.kind && branch->name == writer.name) return branch;
      if (similar == nullptr && branch->kind == writer.kind && names_match(*branch, writer)) similar = branch;
      if (promoted == nullptr && is_promoted(writer.kind, branch->kind)) promoted = branch;
    }
    return similar != nullptr ? similar : promoted;
  }

  Problem check_symbols(const Type& reader, const Type& writer) {
    if (reader.default_symbol) return std::nullopt;
    steps_ += reader.symbols.size() + writer.symbols.size();
    const std::set<std::string_view> known(reader.symbols.begin(), reader.symbols.end());
    for (const std::string& symbol : writer.symbols) {
      if (!known.contains(symbol))
        return fmt::format("the reader's {} lacks the symbol {}, and has no default", type_label(reader), symbol);
    }
    return std::nullopt;
  }

  Problem check_fields(const Type& reader, const Type& writer) {
    steps_ += reader.fields.size() + writer.fields.size();
    std::map<std::string_view, const Field*> written;
    for (const Field& field : writer.fields) written.emplace(field.name, &field);
    for (const Field& field : reader.fields) {
      steps_ += field.aliases.size();
      std::set<const Field*> sources;
      if (const auto found = written.find(field.name); found != written.end()) sources.insert(found->second);
      for (const std::string& alias : field.aliases) {
        if (const auto found = written.find(alias); found != written.end()) sources.insert(found->second);
      }
      if (sources.size() > 1)
        return fmt::format("the aliases of the reader's field {} match several fields", field.name);
      if (!sources.empty()) {
        add(*field.type, *(*sources.begin())->type, field.name);
      } else if (!field.default_value) {
        return fmt::format("the reader's field {} was not written, and has no default", field.name);
      }
    }
    return std::nullopt;
  }

  std::vector<Pair> pairs_;
  std::set<std::pair<const Type*, const Type*>> seen_;
  size_t current_ = 0;
  size_t steps_ = 0;
};

}  // namespace

std::optional<std::string> why_unreadable(const Schema& reader, const Schema& writer) {
  return ResolutionCheck().run(reader.root(), writer.root());
}

}  // namespace schemas::avro
