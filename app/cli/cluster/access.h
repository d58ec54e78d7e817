#pragma once

#include <string>
#include <vector>

#include "base/result.h"

/// `waltide user ...` and `waltide acl ...`
namespace app {

struct UserArguments {
  std::string server = "127.0.0.1:8470";
  std::string name;
  std::string role;
  std::string password_file;
  bool new_password = false;
  bool no_password = false;
  bool json = false;
};

base::Result<> user_list_command(const UserArguments& arguments);
base::Result<> user_create_command(const UserArguments& arguments);
base::Result<> user_alter_command(const UserArguments& arguments);
base::Result<> user_delete_command(const UserArguments& arguments);

struct AclArguments {
  std::string server = "127.0.0.1:8470";
  std::string user;
  std::vector<std::string> operations;
  std::vector<std::string> topics;
  std::vector<std::string> groups;
  std::vector<std::string> transactional_ids;
  std::string host = "*";
  bool cluster = false;
  bool deny = false;
  bool json = false;
};

base::Result<> acl_list_command(const AclArguments& arguments);
/// `action` is add or remove.
base::Result<> acl_edit_command(const AclArguments& arguments, const std::string& action);

}  // namespace app
