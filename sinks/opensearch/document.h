#pragma once

#include "base/byte_writer.h"
#include "sinks/keyed/target.h"

namespace sinks::opensearch {

/// Appends the `_id` of a row, of which only the key's cells need be known. Different keys have different ids.
void append_document_id(std::string& out, const schemas::TableSchema& shape, schemas::Row row);

/// Turns the rows of one shape into documents, and documents into what `verify` compares. No I/O.
class DocumentCodec {
 public:
  /// A value that its field cannot hold as it is.
  struct Misfit {
    std::string column;
    base::Error error;
  };

  /// `user_fields` has the type of each field that the user has mapped. The server alone judges the values of those.
  DocumentCodec(const schemas::TableSchema& shape, const base::Json& user_fields);

  /// Appends a whole row as one line of JSON, without its NULLs. After a misfit, what it has appended is unfinished.
  [[nodiscard]] std::optional<Misfit> append(std::string& out, schemas::Row row);

  /// `source` is a document's `_source`.
  [[nodiscard]] keyed::Entry entry(std::string id, std::string_view source) const;

  /// The column whose field an error of the server's names. Empty if there is none.
  [[nodiscard]] std::string column_in(std::string_view reason) const;

 private:
  /// What a generated field requires of a value.
  enum class Limit { kNone, kFinite, kDouble, kDate, kDateNanos };

  struct Field {
    std::string name;
    std::string prefix;      ///< Its name as JSON, and a colon.
    schemas::Column column;  ///< Without a delimiter, and so of the elements if it is an array.
    char array_delimiter = 0;
    Limit limit = Limit::kNone;
    bool is_generated = false;
    bool embeds_json = false;  ///< Its values go in as JSON, and not as strings that have JSON in them.
  };

  /// These give what is wrong with the value, or null.
  const char* append_scalar(base::ByteWriter& out, const Field& field, std::string_view text);
  const char* append_array(base::ByteWriter& out, const Field& field, std::string_view text);

  std::vector<Field> fields_;
  std::vector<size_t> key_;
  std::string element_;
  std::string scratch_;
};

}  // namespace sinks::opensearch
