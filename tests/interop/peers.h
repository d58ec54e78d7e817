#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/tasks/process.h"

/// Other people's programs, which scripts/peers installs.
namespace interop {

using Words = std::vector<std::string>;

/// The root of the checkout.
std::filesystem::path source_folder();

/// build/peers/NAME. Throws if it has not been installed.
std::filesystem::path peer_folder(const std::string& name);

/// The command that runs a class with Kafka's jars, in a small JVM that logs warnings to standard error. `options` go
/// to the JVM after the defaults, and so override them. Any signal ends it at once, without its shutdown hooks.
Words java_command(const std::string& main_class, const Words& arguments, const Words& options = {});

/// The same for a class of tests/interop/java.
Words own_java_command(const std::string& main_class, const Words& arguments = {});

/// Runs one of Kafka's tools, such as TopicCommand or consumer.ConsoleConsumer, to its end.
base::Finished run_kafka_tool(const std::string& tool, const Words& arguments, std::string_view input = {});

}  // namespace interop
