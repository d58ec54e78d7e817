#pragma once

#include <array>

#include "app/cli/parser/grammar.h"

/// Each family of commands has a file in families/, which adds them and their options to the grammar.
namespace app {

void add_running_commands(Command& root);
void add_file_commands(Command& root);
void add_observing_commands(Command& root);
void add_control_commands(Command& root);
void add_replica_commands(Command& root);
void add_topic_commands(Command& root);
void add_cluster_commands(Command& root);
void add_access_commands(Command& root);
void add_editing_commands(Command& root);

/// In the order in which help lists them.
inline constexpr std::array kFamilies = {
    add_running_commands,    //
    add_file_commands,       //
    add_observing_commands,  //
    add_control_commands,    //
    add_replica_commands,    //
    add_topic_commands,      //
    add_cluster_commands,    //
    add_access_commands,     //
    add_editing_commands,    //
};

/// The whole grammar.
Command make_grammar();

}  // namespace app
