#include "stream/registry/builtin_registry.h"

#include "stream/registry/registry_store.h"

namespace stream {
namespace {

namespace registry = schemas::registry;

class StoredRegistry final : public BuiltinRegistry {
 public:
  explicit StoredRegistry(const Client& client) : store_(client, RegistryStore::Creation::kOnWrite) {}

  base::Result<int32_t> register_schema(const std::string& subject, const std::string& schema) override {
    if (const auto valid = registry::check_subject(subject); !valid) return base::fail("{}", valid.error().message);
    WT_ASSIGN(const RegistryStore::Answer answer,
              store_.write({.operation = registry::Operation::kRegister, .subject = subject, .schema = schema}));
    if (answer) return static_cast<int32_t>((*answer)["id"].integer());
    if (answer.error().code != registry::Code::kIncompatible) return base::fail("{}", answer.error().message);
    return base::fail("{}", answer.error().message)
        .fix(R"(if its consumers can take the change, PUT {{"compatibility": "NONE"}} to /registry/config/{})",
             subject);
  }

  base::Result<std::optional<std::string>> schema_by_id(int32_t id) override { return store_.schema_text(id); }

  base::Result<std::optional<registry::SubjectVersion>> latest_version(const std::string& subject) override {
    WT_ASSIGN(const RegistryStore::Answer answer,
              store_.read({.operation = registry::Operation::kGetVersion, .subject = subject}, {}));
    if (!answer) return std::nullopt;
    return registry::SubjectVersion{static_cast<int32_t>((*answer)["version"].integer()),
                                    static_cast<int32_t>((*answer)["id"].integer()), (*answer)["schema"].text()};
  }

  base::Result<bool> has_had_subject(const std::string& subject) override { return store_.has_had_subject(subject); }

 private:
  RegistryStore store_;
};

}  // namespace

std::shared_ptr<BuiltinRegistry> open_builtin_registry(const Client& client) {
  return std::make_shared<StoredRegistry>(client);
}

}  // namespace stream
