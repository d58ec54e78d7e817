# shellcheck shell=bash
# The Debian packages that each script needs, and how they get installed. Sourced by the other scripts.

# shellcheck disable=SC2034  # The scripts that source this file use the lists.
{
  BUILD_PACKAGES=(g++ cmake ninja-build ccache mold pkg-config libpq-dev libasio-dev libssl-dev librocksdb-dev
    libsimdjson-dev libspdlog-dev libfmt-dev librdkafka-dev libcurl4-openssl-dev libboost1.81-dev
    libyaml-cpp-dev libcli11-dev libisal-dev liblz4-dev libzstd-dev libsnappy-dev zlib1g-dev libjemalloc-dev
    libsqlite3-dev libmariadb-dev libhiredis-dev rapidjson-dev libcctz-dev libre2-dev tzdata ca-certificates)
  PACKAGING_PACKAGES=(dpkg-dev file)
  DEMO_PACKAGES=(postgresql)
  TEST_PACKAGES=(postgresql pgbouncer locales mariadb-server redis-server kcat libgtest-dev libgmock-dev libbenchmark-dev openssl python3-venv python3-jsonschema
    python3-aiosmtpd python3-confluent-kafka libcpp-httplib-dev libbrotli-dev prometheus chromium curl zsh fish fonts-dejavu-core
    "${PACKAGING_PACKAGES[@]}")
  BENCH_PACKAGES=(pgcopydb)
  SANITIZER_PACKAGES=(clang-22 libclang-rt-22-dev llvm-22)
  LINT_PACKAGES=(git clang-format-19 clang-tidy-22 shellcheck mypy)
}

# Installs those of the named packages that are missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not a Debian system, so make sure that the equivalents of these are installed: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing missing packages: ${missing[*]}" >&2
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "That needs root, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Installs the Python packages that the interoperability tests use into build/venv, unless it has them.
install_python_packages() {
  local wanted=tests/interop/requirements.txt
  cmp -s "$wanted" build/venv/requirements.txt && return
  python3 -m venv build/venv
  build/venv/bin/pip install --quiet --disable-pip-version-check --requirement "$wanted" >&2
  cp "$wanted" build/venv/requirements.txt
}

# Puts a Go on the PATH that can build tests/interop/go. From 1.21 on, Go fetches the release that a module asks for.
# Debian 12's is older, but can fetch a release as the module that it is published as.
install_go() {
  command -v go >/dev/null || install_packages golang-go
  [[ $(go env GOVERSION) < go1.21 ]] || return 0
  local release folder
  release=golang.org/toolchain@v0.0.1-go1.26.8.$(go env GOOS)-$(go env GOARCH)
  folder=${XDG_CACHE_HOME:-$HOME/.cache}/waltide/${release#*@}
  if [[ ! -d $folder ]]; then
    (cd / && go mod download "$release")
    rm -rf "$folder.new" && mkdir -p "$folder.new"
    cp -r --no-preserve=mode "$(go env GOMODCACHE)/$release/." "$folder.new"
    chmod -R +x "$folder.new/bin" "$folder.new/pkg/tool"
    mv "$folder.new" "$folder"
  fi
  PATH=$folder/bin:$PATH
}

# Installs Node.js, and the pinned npm packages that test and lint the console, unless they are there.
install_node_packages() {
  local folder=tests/console
  # Debian's npm conflicts with a Node.js from elsewhere, which has its own.
  command -v npm >/dev/null || install_packages nodejs npm
  cmp -s "$folder/package-lock.json" "$folder/node_modules/.installed" && return
  npm ci --prefix "$folder" --no-audit --no-fund --loglevel error >&2
  cp "$folder/package-lock.json" "$folder/node_modules/.installed"
}
