#include "tests/sim/pipeline/memory_store.h"

#include <ranges>

namespace sim::pipeline {

class MemoryStoreFiles::Store final : public base::BulkStore {
 public:
  Store(MemoryStoreFiles& files, CompactionFilter filter)
      : files_(files), process_(files.world_.process()), filter_(std::move(filter)) {}

  ~Store() override {
    if (process_->has_crashed) files_.unsynced_.resize(files_.world_.between(0, std::ssize(files_.unsynced_)));
  }

  base::Result<bool> get(std::string_view key, std::string& value) override {
    const auto look_in = [&](const Entries& entries) {
      const auto found = entries.find(key);
      if (found != entries.end()) value = found->second;
      return found != entries.end();
    };
    return std::ranges::any_of(std::views::reverse(files_.unsynced_), look_in) || look_in(files_.durable_);
  }

  void stage(std::string_view key, std::string_view value) override { staged_[std::string(key)] = value; }

  base::Result<> write() override {
    if (!filed_.empty()) WT_TRY(files_.world_.travel());
    for (const auto& [key, value] : std::exchange(filed_, {})) files_.durable_[key] = value;
    WT_TRY(files_.world_.travel());
    files_.unsynced_.push_back(std::exchange(staged_, {}));
    return {};
  }

  void stage_sorted(std::span<const Entry> entries) override {
    const auto is_unsynced = [&](const Entry& entry) {
      return std::ranges::any_of(files_.unsynced_, [&](const Entries& each) { return each.contains(entry.first); });
    };
    const bool is_a_file = files_.world_.chance(0.5) && std::ranges::none_of(entries, is_unsynced);
    for (const auto& [key, value] : entries) (is_a_file ? filed_ : staged_)[std::string(key)] = value;
  }

  base::Result<> sync() override {
    const auto written = std::ssize(files_.unsynced_);
    WT_TRY(files_.world_.travel());
    for (const Entries& entries : files_.unsynced_ | std::views::take(written)) {
      for (const auto& [key, value] : entries) files_.durable_[key] = value;
    }
    files_.unsynced_.erase(files_.unsynced_.begin(), files_.unsynced_.begin() + written);
    // RocksDB compacts whenever it likes.
    return files_.world_.chance(0.1) ? compact("") : base::Result<>();
  }

  base::Result<> compact(std::string_view prefix) override {
    for (auto entry = files_.durable_.lower_bound(prefix);
         entry != files_.durable_.end() && entry->first.starts_with(prefix);) {
      std::string replacement;
      const bool is_kept = filter_(entry->first, entry->second, replacement);
      if (!replacement.empty()) entry->second = std::move(replacement);
      entry = is_kept ? std::next(entry) : files_.durable_.erase(entry);
    }
    return {};
  }

  void stop_compacting() override {}
  [[nodiscard]] bool damaged() const override { return false; }

 private:
  MemoryStoreFiles& files_;
  const std::shared_ptr<Process> process_;
  const CompactionFilter filter_;
  Entries staged_;
  Entries filed_;  ///< Staged too, but durable as soon as they are written.
};

base::Result<std::unique_ptr<base::BulkStore>> MemoryStoreFiles::open(const std::filesystem::path& folder,
                                                                      base::BulkStore::CompactionFilter filter) {
  if (std::filesystem::create_directory(folder)) {
    durable_.clear();
    unsynced_.clear();
  }
  return std::make_unique<Store>(*this, std::move(filter));
}

}  // namespace sim::pipeline
