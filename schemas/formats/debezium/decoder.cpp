#include "schemas/formats/debezium/decoder.h"

#include <algorithm>

#include "schemas/formats/waltide/row_parser.h"

namespace schemas::debezium {
namespace {

class Decoder final : public FormatDecoder {
 public:
  base::Result<DecodedEvent> decode(std::string_view value, std::string_view supplement, const TableSchema& schema,
                                    base::Arena& arena) override {
    namespace json = simdjson::ondemand;
    try {
      DecodedEvent event;
      std::vector<std::optional<Cell>> before;
      std::vector<std::optional<Cell>> after;
      const auto fill = [&](json::object object) {
        parser_.fill(object.find_field("before"), before, schema, arena);
        parser_.fill(object.find_field("after"), after, schema, arena);
      };
      json::document document = parser_.open(supplement);
      json::object object = document.get_object();
      event.id = arena.copy(std::string_view(object.find_field("id")));
      fill(object);
      document = parser_.open(value);
      object = document.get_object();
      fill(value.starts_with(R"({"schema":)") ? json::object(object.find_field("payload")) : object);

      const auto to_row = [&](const std::vector<std::optional<Cell>>& found) -> std::optional<Row> {
        std::vector<Cell> cells(found.size());
        std::ranges::transform(found, cells.begin(), [](const auto& cell) { return cell.value_or(Cell()); });
        return cells.empty() ? std::nullopt : std::optional<Row>(arena.copy<Cell>(cells));
      };
      event.before = to_row(before);
      event.after = to_row(after);
      return event;
    } catch (const simdjson::simdjson_error& error) {
      return RowParser::malformed(schema, error);
    }
  }

 private:
  RowParser parser_;
};

}  // namespace

std::unique_ptr<FormatDecoder> make_decoder() { return std::make_unique<Decoder>(); }

}  // namespace schemas::debezium
