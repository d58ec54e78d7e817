#pragma once

#include <filesystem>
#include <string>

#include "base/files/descriptor.h"
#include "base/result.h"
#include "broker/ids.h"

namespace broker {

/// A node's data folder, locked against other processes for as long as this lives.
class DataFolder {
 public:
  /// Creates the folder if need be. Refuses one that is in use, another node's, or of a newer format.
  static base::Result<DataFolder> open(const std::filesystem::path& path, NodeId node, Uuid id_if_new);

  DataFolder(DataFolder&&) = default;
  ~DataFolder();

  [[nodiscard]] std::string metadata() const { return path_ + "/metadata"; }
  /// Distinguishes this folder from a wiped or replaced folder of the same node.
  [[nodiscard]] Uuid id() const { return id_; }

 private:
  DataFolder(std::string path, base::Descriptor lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  [[nodiscard]] std::string logs() const { return path_ + "/logs"; }
  base::Result<> identify(NodeId node, Uuid id_if_new);

  std::string path_;
  base::Descriptor lock_;
  Uuid id_;
};

}  // namespace broker
