find_package(GTest REQUIRED)
include(GoogleTest)
# An HTTP client and server that share no code with the product's.
pkg_check_modules(cpp-httplib REQUIRED IMPORTED_TARGET cpp-httplib)

add_library(c11_threads OBJECT preload/c11_threads.cpp)
if(WALTIDE_SANITIZE STREQUAL thread)
  target_link_libraries(base INTERFACE $<TARGET_OBJECTS:c11_threads>)
  add_dependencies(base c11_threads)
endif()

# The simulator and the fuzz targets do nothing but compute, so they come before the option below.
add_subdirectory(sim)
add_subdirectory(fuzz)

# Test code spends its time waiting on the product, so optimising it would only slow the build.
add_compile_options(-O0)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
waltide_unite(support_sources)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC stream GTest::gtest GTest::gmock PkgConfig::cpp-httplib)
waltide_precompile(test_support test_support <gmock/gmock.h> <gtest/gtest.h>)

set(test_properties TIMEOUT 300 ENVIRONMENT WALTIDE_SOURCE=${PROJECT_SOURCE_DIR})

# One program per test folder. ctest starts the tests of the highest cost first, so that no long one is left for last.
function(waltide_tests name)
  set(cost 1)
  if(name STREQUAL cluster)
    set(cost 3)
  elseif(name STREQUAL e2e)
    set(cost 2)
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/fuzz/(main\\.cpp|targets/)")
  waltide_unite(sources)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE test_support GTest::gtest_main ${ARGN})
  waltide_precompile(${name}_tests test_support)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER -Large*
                       PROPERTIES LABELS ${name} COST ${cost} ${test_properties})
endfunction()

waltide_tests(base)
waltide_tests(schemas schemas)
waltide_tests(rules rules)
waltide_tests(stream)
waltide_tests(controller controller)
waltide_tests(broker broker)
waltide_tests(connectors connectors broker)
waltide_tests(sinks sinks broker)
waltide_tests(app app)
waltide_tests(fuzz fuzz_targets)
waltide_tests(e2e PkgConfig::sqlite3 PkgConfig::libmariadb)
add_library(preload MODULE preload/faults.cpp)
target_include_directories(preload PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(preload PRIVATE -fno-sanitize=all)
target_link_options(preload PRIVATE -fno-sanitize=all)
add_dependencies(e2e_tests waltide preload)
# These move gigabytes through memory or make thousands of tables, which takes two cores for minutes.
gtest_discover_tests(e2e_tests DISCOVERY_MODE PRE_TEST TEST_FILTER Large*
                     PROPERTIES LABELS large PROCESSORS 2 ${test_properties})

# Tests whose names start with Quick need only apt and PyPI. The others are slow, or need what scripts/peers installs.
file(GLOB_RECURSE keyed_sources CONFIGURE_DEPENDS keyed/*.cpp)
waltide_unite(keyed_sources)
add_executable(keyed_tests ${keyed_sources})
target_link_libraries(keyed_tests PRIVATE sinks test_support GTest::gtest_main)
waltide_precompile(keyed_tests test_support)
add_dependencies(keyed_tests waltide)
gtest_discover_tests(keyed_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER Quick*
                     PROPERTIES LABELS keyed COST 2 ${test_properties})
gtest_discover_tests(keyed_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER -Quick*
                     PROPERTIES LABELS keyed-peers TIMEOUT 900 ENVIRONMENT WALTIDE_SOURCE=${PROJECT_SOURCE_DIR})

file(GLOB cluster_rig_sources CONFIGURE_DEPENDS cluster_rig/*.cpp)
waltide_unite(cluster_rig_sources)
add_library(cluster_rig STATIC ${cluster_rig_sources})
target_link_libraries(cluster_rig PUBLIC test_support simulator)
waltide_precompile(cluster_rig test_support)
add_dependencies(cluster_rig waltide)
waltide_tests(cluster cluster_rig)
target_sources(cluster_tests PRIVATE broker/wire_client.cpp)

# Suites whose names start with Quick need only apt and PyPI. The others need what scripts/peers installs.
file(GLOB_RECURSE interop_sources CONFIGURE_DEPENDS interop/*.cpp)
waltide_unite(interop_sources)
add_executable(interop_tests ${interop_sources} broker/wire_client.cpp cluster/shop_cluster.cpp e2e/rig.cpp e2e/moving_rig.cpp)
target_link_libraries(interop_tests PRIVATE cluster_rig GTest::gtest_main)
waltide_precompile(interop_tests test_support)
add_dependencies(interop_tests e2e_tests)
gtest_discover_tests(interop_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER Quick*
                     PROPERTIES LABELS interop COST 2 ${test_properties})
gtest_discover_tests(interop_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER -Quick*:EndToEndSuite.*
                     PROPERTIES LABELS interop-peers TIMEOUT 900 ENVIRONMENT WALTIDE_SOURCE=${PROJECT_SOURCE_DIR})
gtest_discover_tests(interop_tests DISCOVERY_MODE PRE_TEST TEST_FILTER EndToEndSuite.*
                     PROPERTIES LABELS on-kafka TIMEOUT 3600 ENVIRONMENT WALTIDE_SOURCE=${PROJECT_SOURCE_DIR})

# The console in headless Chromium. scripts/test installs Playwright.
add_test(NAME Console COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/console/node_modules/.bin/playwright test
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/console)
set_tests_properties(Console PROPERTIES LABELS console COST 4 TIMEOUT 900 PROCESSORS 3
                     ENVIRONMENT WALTIDE=$<TARGET_FILE:waltide>)

if(WALTIDE_TESTS STREQUAL ALL)
  waltide_tests(package)
  add_dependencies(package_tests waltide)
  add_subdirectory(bench)
endif()
