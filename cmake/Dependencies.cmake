# Every dependency is a distribution package. scripts/packages.sh lists them.
find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(simdjson REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
find_library(CCTZ_LIBRARY cctz REQUIRED)

foreach(module libpq rdkafka libcurl rocksdb libisal liblz4 libzstd snappy zlib yaml-cpp jemalloc
               re2 sqlite3 libmariadb hiredis RapidJSON)
  pkg_check_modules(${module} REQUIRED IMPORTED_TARGET ${module})
endforeach()
# RocksDB's pkg-config file asks for an older language standard.
set_property(TARGET PkgConfig::rocksdb PROPERTY INTERFACE_COMPILE_OPTIONS "")
# RE2's adds -pthread, which the precompiled headers are not built with.
set_property(TARGET PkgConfig::re2 PROPERTY INTERFACE_COMPILE_OPTIONS "")
# Likewise hiredis's, with a definition. Its headers are included as <hiredis/...>.
set_target_properties(PkgConfig::hiredis PROPERTIES INTERFACE_COMPILE_OPTIONS "" INTERFACE_INCLUDE_DIRECTORIES "")
