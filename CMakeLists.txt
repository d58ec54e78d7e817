cmake_minimum_required(VERSION 3.25)
project(waltide VERSION 0.1.0 LANGUAGES CXX)

set(WALTIDE_TESTS ON CACHE STRING "OFF, ON, or ALL to add the benchmarks, the mutants and the test of the package")
set(WALTIDE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Precompile.cmake)
include(cmake/Unity.cmake)

# A source folder is one static library, named after it, made of every source file below it.
function(waltide_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  waltide_unite(sources)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
  waltide_precompile(${name} base)
endfunction()

waltide_folder(base Threads::Threads fmt::fmt spdlog::spdlog OpenSSL::SSL PkgConfig::libpq PkgConfig::rdkafka
               PkgConfig::libcurl PkgConfig::rocksdb PkgConfig::libisal PkgConfig::yaml-cpp simdjson::simdjson)
waltide_folder(schemas base)
waltide_folder(rules schemas)
waltide_folder(stream schemas broker)
waltide_folder(controller base)
waltide_folder(broker controller PkgConfig::liblz4 PkgConfig::libzstd PkgConfig::snappy PkgConfig::zlib
               PkgConfig::re2)
waltide_folder(connectors rules stream)
waltide_folder(sinks rules stream PkgConfig::sqlite3 PkgConfig::libmariadb PkgConfig::hiredis)
waltide_folder(app broker connectors sinks Boost::headers ${CCTZ_LIBRARY})

include(cmake/EmbedExamples.cmake)
include(cmake/EmbedConsole.cmake)
target_include_directories(app PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(app PRIVATE WALTIDE_VERSION="${PROJECT_VERSION}")

add_executable(waltide app/main.cpp)
target_link_libraries(waltide PRIVATE app)
if(NOT WALTIDE_SANITIZE)
  # Batches and records are allocated on one thread and freed on another, which glibc's allocator is slow at.
  target_link_libraries(waltide PRIVATE -Wl,--push-state,--no-as-needed PkgConfig::jemalloc -Wl,--pop-state)
endif()

include(cmake/Package.cmake)

if(WALTIDE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
