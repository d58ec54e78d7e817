#include "rules/parser.h"

#include <algorithm>
#include <array>

#include "base/text/spelling.h"

namespace rules {
namespace {

using base::Result;

constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxNodes = 20'000;

/// How tightly operators bind, loosest first.
enum Level { kOr, kAnd, kNot, kIs, kComparison, kMembership, kJson, kSum, kProduct, kSign, kCast };

struct Operator {
  std::string_view text;
  Level level;
  Kind kind = Kind::kConstant;  ///< Set for plain binary operators.
};

constexpr auto kOperators = std::to_array<Operator>({
    {"or", kOr, Kind::kOr},
    {"and", kAnd, Kind::kAnd},
    {"is", kIs},
    {"=", kComparison, Kind::kCompare},
    {"<>", kComparison, Kind::kCompare},
    {"<", kComparison, Kind::kCompare},
    {"<=", kComparison, Kind::kCompare},
    {">", kComparison, Kind::kCompare},
    {">=", kComparison, Kind::kCompare},
    {"not", kMembership},
    {"in", kMembership},
    {"between", kMembership},
    {"like", kMembership, Kind::kLike},
    {"ilike", kMembership, Kind::kLike},
    {"->", kJson, Kind::kJsonPart},
    {"->>", kJson, Kind::kJsonPart},
    {"+", kSum, Kind::kArithmetic},
    {"-", kSum, Kind::kArithmetic},
    {"*", kProduct, Kind::kArithmetic},
    {"/", kProduct, Kind::kArithmetic},
    {"%", kProduct, Kind::kArithmetic},
    {"::", kCast},
});

constexpr auto kCastTypes = std::to_array<std::pair<std::string_view, Type>>({
    {"text", Type::kText},
    {"boolean", Type::kBool},
    {"bool", Type::kBool},
    {"integer", Type::kInteger},
    {"int", Type::kInteger},
    {"bigint", Type::kInteger},
    {"numeric", Type::kNumeric},
    {"float8", Type::kDouble},
    {"date", Type::kDate},
    {"timestamp", Type::kTimestamp},
    {"timestamptz", Type::kTimestampTz},
    {"jsonb", Type::kJson},
});

const Operator* operator_of(const Token& token) {
  if (token.kind != Token::Kind::kWord && token.kind != Token::Kind::kSymbol) return nullptr;
  const auto found = std::ranges::find(kOperators, token.text, &Operator::text);
  return found == kOperators.end() ? nullptr : &*found;
}

class Parser {
 public:
  Parser(std::string_view source, std::span<const Token> tokens) : source_(source), tokens_(tokens) {}

  Result<Node> whole() {
    WT_ASSIGN(Node node, expression(kOr));
    if (peek().kind != Token::Kind::kEnd) return expected("an operator");
    return node;
  }

 private:
  [[nodiscard]] const Token& peek() const { return tokens_.front(); }

  const Token& take() {
    const Token& token = peek();
    if (tokens_.size() > 1) tokens_ = tokens_.subspan(1);
    return token;
  }

  bool accept(std::string_view text) {
    if ((peek().kind != Token::Kind::kWord && peek().kind != Token::Kind::kSymbol) || peek().text != text) return false;
    take();
    return true;
  }

  [[nodiscard]] base::Failure expected(std::string_view what) const {
    return error_at(source_, peek().at, fmt::format("expected {}", what));
  }

  [[nodiscard]] base::Failure too_complex(size_t at) const {
    return error_at(source_, at, "the expression is too long or too deeply nested").fix("simplify it");
  }

  Result<> attach(Node& parent, Node operand) const {
    parent.height = std::max(parent.height, operand.height + 1);
    parent.node_count += operand.node_count;
    parent.operands.push_back(std::move(operand));
    if (parent.height > kMaxDepth || parent.node_count > kMaxNodes) return too_complex(parent.at);
    return {};
  }

  Result<Node> unary(Kind kind, size_t at, Node operand) const {
    Node node{kind, at};
    WT_TRY(attach(node, std::move(operand)));
    return node;
  }

  Result<Node> binary(Kind kind, size_t at, std::string_view text, Node left, Node right) const {
    // A long chain of AND or of OR stays one level deep.
    const bool extends = left.kind == kind && (kind == Kind::kAnd || kind == Kind::kOr);
    WT_ASSIGN(Node node, extends ? Result<Node>(std::move(left)) : unary(kind, at, std::move(left)));
    node.text = text;
    WT_TRY(attach(node, std::move(right)));
    return node;
  }

  Result<Node> negated_if(bool negated, size_t at, Result<Node> node) const {
    if (!negated || !node) return node;
    return unary(Kind::kNot, at, *std::move(node));
  }

  /// Takes operators of `lowest` or tighter.
  Result<Node> expression(int lowest) {
    if (++depth_ > kMaxDepth) return too_complex(peek().at);
    WT_ASSIGN(Node left, operand());
    bool compared = false;
    for (const Operator* next = nullptr; (next = operator_of(peek())) != nullptr && next->level >= lowest;) {
      if (std::exchange(compared, next->level == kComparison) && compared) {
        return error_at(source_, peek().at, "comparisons cannot be chained").fix("join them with AND, or use BETWEEN");
      }
      WT_ASSIGN(left, operation(*next, std::move(left)));
    }
    --depth_;
    return left;
  }

  Result<Node> operation(const Operator& op, Node left) {
    const size_t at = take().at;
    if (op.text == "is") {
      const bool negated = accept("not");
      return negated_if(negated, at, is_test(at, std::move(left)));
    }
    if (op.text == "not") {
      const Operator* next = operator_of(peek());
      if (next == nullptr || next->level != kMembership || next->text == "not")
        return expected("IN, BETWEEN, LIKE or ILIKE");
      return negated_if(true, at, operation(*next, std::move(left)));
    }
    if (op.text == "in") return in_list(at, left);
    if (op.text == "between") return between(at, left);
    if (op.text == "::") return cast(take(), std::move(left));
    WT_ASSIGN(Node right, expression(op.level + 1));
    return binary(op.kind, at, op.text, std::move(left), std::move(right));
  }

  Result<Node> is_test(size_t at, Node left) {
    if (accept("null")) return unary(Kind::kIsNull, at, std::move(left));
    if (const bool truth = accept("true"); truth || accept("false")) {
      Node constant{.at = at, .type = Type::kBool, .constant = truth};
      return negated_if(true, at, binary(Kind::kDistinct, at, "<>", std::move(left), std::move(constant)));
    }
    if (!accept("distinct") || !accept("from")) return expected("NULL, TRUE, FALSE or DISTINCT FROM");
    WT_ASSIGN(Node right, expression(kComparison));
    return binary(Kind::kDistinct, at, "<>", std::move(left), std::move(right));
  }

  Result<Node> in_list(size_t at, const Node& left) {
    if (!accept("(")) return expected("a list in parentheses");
    Node any{Kind::kOr, at};
    do {
      WT_ASSIGN(Node item, expression(kOr));
      item.listed = !any.operands.empty() || peek().text == ",";
      WT_ASSIGN(Node equal, binary(Kind::kCompare, at, "=", left, std::move(item)));
      WT_TRY(attach(any, std::move(equal)));
    } while (accept(","));
    if (!accept(")")) return expected("a comma or )");
    return any;
  }

  Result<Node> between(size_t at, const Node& left) {
    WT_ASSIGN(Node low, expression(kJson));
    if (!accept("and")) return expected("AND");
    WT_ASSIGN(Node high, expression(kJson));
    WT_ASSIGN(Node above, binary(Kind::kCompare, at, ">=", left, std::move(low)));
    WT_ASSIGN(Node below, binary(Kind::kCompare, at, "<=", left, std::move(high)));
    return binary(Kind::kAnd, at, "and", std::move(above), std::move(below));
  }

  Result<Node> cast(const Token& name, Node value) const {
    const auto found = std::ranges::find(kCastTypes, name.text, [](const auto& entry) { return entry.first; });
    if (name.kind != Token::Kind::kWord || found == kCastTypes.end()) {
      return error_at(source_, name.at, "expected a type")
          .fix("use text, boolean, integer, bigint, numeric, float8, date, timestamp, timestamptz or jsonb");
    }
    WT_ASSIGN(Node node, unary(Kind::kCast, name.at, std::move(value)));
    node.type = found->second;
    return node;
  }

  Result<Node> operand() {
    const size_t at = peek().at;
    if (accept("not")) return negated_if(true, at, expression(kNot));
    if (accept("-")) {
      WT_ASSIGN(Node value, expression(kSign));
      return unary(Kind::kNegate, at, std::move(value));
    }
    if (accept("(")) {
      WT_ASSIGN(Node inner, expression(kOr));
      if (!accept(")")) return expected("an operator or )");
      return inner;
    }
    if (accept("null")) return Node{.at = at};
    if (const bool truth = accept("true"); truth || accept("false")) {
      return Node{.at = at, .type = Type::kBool, .constant = truth};
    }
    if (peek().kind == Token::Kind::kString) return Node{.at = at, .constant = take().text};
    if (peek().kind == Token::Kind::kNumber) return number(take());
    if (at_case()) return case_expression(take().at);
    if (!at_name() || (operator_of(peek()) != nullptr && peek().text != "ilike"))
      return expected("a column or a value");
    return named(take());
  }

  /// A column may be called `case` too.
  [[nodiscard]] bool at_case() const {
    if (peek().kind != Token::Kind::kWord || peek().text != "case") return false;
    const Token& next = tokens_[1];
    const auto is_when = [](const Token& token) { return token.kind == Token::Kind::kWord && token.text == "when"; };
    if (next.kind == Token::Kind::kWord && (next.text == "then" || next.text == "else" || next.text == "end"))
      return false;
    if (next.text == "-" || next.text == "not") {
      // Between CASE and its WHEN, there would be an operand here.
      const Token& operand = tokens_[2];
      const bool is_test = next.text == "not" && operand.kind == Token::Kind::kWord && operator_of(operand) != nullptr;
      return !is_when(operand) && !is_test && std::ranges::any_of(tokens_, is_when);
    }
    if (next.kind == Token::Kind::kSymbol) return next.text == "(";
    return next.kind != Token::Kind::kEnd && operator_of(next) == nullptr;
  }

  /// CASE x WHEN a becomes CASE WHEN x = a.
  Result<Node> case_expression(size_t at) {
    std::optional<Node> subject;
    if (!accept("when")) {
      WT_ASSIGN(subject, expression(kOr));
      if (!accept("when")) return expected("WHEN");
    }
    Node node{Kind::kCase, at, "CASE"};
    do {
      const size_t test_at = peek().at;
      WT_ASSIGN(Node test, expression(kOr));
      if (subject) {
        WT_ASSIGN(test, binary(Kind::kCompare, test_at, "=", *subject, std::move(test)));
      }
      if (!accept("then")) return expected("THEN");
      WT_ASSIGN(Node result, expression(kOr));
      WT_TRY(attach(node, std::move(test)));
      WT_TRY(attach(node, std::move(result)));
    } while (accept("when"));
    const bool has_else = accept("else");
    WT_ASSIGN(Node otherwise, has_else ? expression(kOr) : Result<Node>(Node{.at = at}));
    WT_TRY(attach(node, std::move(otherwise)));
    if (!accept("end")) return expected(has_else ? "END" : "WHEN, ELSE or END");
    return node;
  }

  Result<Node> number(const Token& token) const {
    for (const Type type : {Type::kInteger, Type::kNumeric}) {
      if (auto value = parse_value(type, token.text)) {
        return Node{.at = token.at, .type = type, .constant = *std::move(value)};
      }
    }
    return error_at(source_, token.at, "this is not a number that PostgreSQL can hold");
  }

  [[nodiscard]] bool at_name() const {
    return peek().kind == Token::Kind::kWord || peek().kind == Token::Kind::kQuotedName;
  }

  static Node name_node(Kind kind, const Token& name) {
    return {.kind = kind, .at = name.at, .text = name.text, .quoted = name.kind == Token::Kind::kQuotedName};
  }

  Result<Node> named(const Token& name) {
    if (accept("(")) return call(name);
    if (accept(".")) return qualified(name);
    if (peek().kind == Token::Kind::kString) {
      // As in date '2030-01-01'.
      const Token& constant = take();
      auto typed = cast(name, {.at = constant.at, .constant = constant.text});
      if (!typed) return error_at(source_, constant.at, "expected an operator");
      return typed;
    }
    return name_node(Kind::kColumn, name);
  }

  Result<Node> qualified(const Token& prefix) {
    if (!at_name()) return expected("a name");
    if (prefix.text == "old") return name_node(Kind::kOldColumn, take());
    if (prefix.text == "new") return name_node(Kind::kColumn, take());
    if (prefix.text == "event") {
      const bool is_row = peek().text == "row" || peek().text == "new" || peek().text == "old";
      return name_node(is_row ? Kind::kRow : Kind::kEventField, take());
    }
    if (prefix.text == "lookup") return lookup();
    return error_at(source_, prefix.at, "only old, new, event and lookup can stand before a dot")
        .fix("name a column on its own, reach into JSON with ->>, and write a lookup's column as lookup.NAME.COLUMN");
  }

  Result<Node> lookup() {
    const Token& name = take();
    Node node{.kind = Kind::kLookup, .at = name.at, .text = name.text};
    if (!accept(".")) return node;
    if (!at_name() || peek().text.empty()) return expected("a name");
    node.quoted = peek().kind == Token::Kind::kQuotedName;
    node.member = take().text;
    return node;
  }

  Result<Node> call(const Token& name) {
    if (name.text == "changed") return changed(name.at);
    const bool is_coalesce = name.text == "coalesce";
    if (!is_coalesce && name.text != "lower" && name.text != "upper") {
      const std::vector<std::string> functions = {"changed", "coalesce", "lower", "upper"};
      return error_at(source_, name.at, fmt::format("there is no function {}()", name.text))
          .fix("{}", base::spelling_advice(name.text, functions));
    }
    Node node{is_coalesce ? Kind::kCoalesce : Kind::kLetterCase, name.at, name.text};
    do {
      WT_ASSIGN(Node argument, expression(kOr));
      WT_TRY(attach(node, std::move(argument)));
    } while (is_coalesce && accept(","));
    if (!accept(")")) return expected(is_coalesce ? "a comma or )" : "an operator or )");
    return node;
  }

  Result<Node> changed(size_t at) {
    Node node{Kind::kChanged, at};
    if (accept(")")) return node;
    do {
      if (!at_name()) return expected("a column");
      WT_TRY(attach(node, name_node(Kind::kColumn, take())));
    } while (accept(","));
    if (!accept(")")) return expected("a comma or )");
    return node;
  }

  std::string_view source_;
  std::span<const Token> tokens_;
  size_t depth_ = 0;
};

}  // namespace

Result<Node> parse_expression(std::string_view source, std::span<const Token> tokens) {
  return Parser(source, tokens).whole();
}

}  // namespace rules
