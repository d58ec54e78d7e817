# shellcheck shell=bash
# The builds that the scripts make. Sourced by them.
source scripts/packages.sh

# The folders of tests/ that run under a sanitizer unless others are named.
# shellcheck disable=SC2034  # The scripts that source this file use the list.
SANITIZED_FOLDERS=(base schemas rules stream controller broker connectors sinks fuzz sim)

# Configures build/release with WALTIDE_TESTS set to $1, and builds the targets that follow.
build_targets() {
  cmake -S . -B build/release -G Ninja -DCMAKE_BUILD_TYPE=Release -DWALTIDE_TESTS="$1" >/dev/null
  cmake --build build/release --parallel "$(nproc)" --target "${@:2}" >&2
}

# Configures build/$1 and builds the targets that follow. `address` has ASan and UBSan, `fuzz` libFuzzer's counters as
# well, and `thread` TSan.
build_sanitized() {
  local sanitizers=$1
  case $1 in
  address) sanitizers=address,undefined ;;
  fuzz) sanitizers=address,undefined,fuzzer-no-link ;;
  esac
  install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}" "${SANITIZER_PACKAGES[@]}"
  # Clang's precompiled headers hold the checkout's path, so with them no two checkouts would share a ccache.
  cmake -S . -B "build/$1" -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 -DWALTIDE_SANITIZE="$sanitizers" \
    -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON >/dev/null
  cmake --build "build/$1" --parallel "$(nproc)" --target "${@:2}" >&2
}
