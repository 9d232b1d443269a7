# Finds each tool that build.sh needs, or installs it into the user's cache. Nothing here waits for ever.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/podballast
oldest_rust=95
conda_rust=1.96.0

say() { echo "build.sh: $*" >&2; }
fail() { say "$*"; exit 1; }
has() { command -v "$1" >/dev/null; }

# bounded SECONDS COMMAND…   Like timeout(1), which macOS lacks.
bounded() {
  "${@:2}" </dev/null &
  local job=$! waited=0
  while kill -0 "$job" 2>/dev/null; do
    if ((waited++ >= $1 * 10)); then
      kill -9 "$job"
      say "$2 gave no result in $1 s"
      break
    fi
    sleep 0.1
  done
  wait "$job"
}

# conda_env NAME PACKAGE…   Puts those conda-forge packages first on PATH.
conda_env() {
  local prefix=$cache/$1
  if [[ ! -f $prefix/complete ]]; then
    has micromamba || return 1
    say "installing ${*:2} from conda-forge into $prefix"
    rm -rf "$prefix"
    MAMBA_ROOT_PREFIX=${MAMBA_ROOT_PREFIX:-$cache/mamba} MAMBA_REGISTER_ENVS=false \
      bounded 900 micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" || return 1
    touch "$prefix/complete"
  fi
  PATH=$prefix/bin:$PATH
}

# use_conda COMMAND PACKAGE…   Unless COMMAND is there already.
use_conda() { has "$1" || conda_env "$@"; }

rust_builds_wasm() {
  has cargo && has rustc || return 1
  local version libraries
  version=$(RUSTUP_AUTO_INSTALL=0 rustc --version 2>/dev/null) || return 1
  libraries=$(rustc --print target-libdir --target wasm32-unknown-unknown 2>/dev/null) || return 1
  (($(cut -d. -f2 <<<"$version") >= oldest_rust)) && [[ -d $libraries ]]
}

use_rust() {
  rust_builds_wasm && return
  conda_env "rust-$conda_rust" "rust=$conda_rust" "rust-std-wasm32-unknown-unknown=$conda_rust" && return
  has rustup && bounded 180 rustup target add wasm32-unknown-unknown && rust_builds_wasm && return
  fail "this needs Rust 1.$oldest_rust or later with the wasm32-unknown-unknown target; install micromamba, or rustup and a current stable toolchain"
}

use_node() {
  has node && has npm || conda_env node nodejs=22 || fail "this needs Node.js 20.19 or later, or micromamba"
  cmp -s package-lock.json node_modules/.installed-lock && return
  # Without the flag, npm would run this package's own prepare script, which is this build.
  bounded 900 npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel error || fail "npm ci failed"
  cp package-lock.json node_modules/.installed-lock
}

# The tool must have exactly the version of the library in Cargo.lock.
use_wasm_bindgen() {
  local version
  version=$(grep -A1 '^name = "wasm-bindgen"$' Cargo.lock | cut -d'"' -f2 | tail -1)
  PATH=$cache/wasm-bindgen-$version/bin:$PATH
  [[ $(wasm-bindgen --version 2>/dev/null) == "wasm-bindgen $version" ]] && return
  say "building wasm-bindgen $version into $cache"
  bounded 1800 cargo install --quiet --locked --debug --root "$cache/wasm-bindgen-$version" "wasm-bindgen-cli@$version" ||
    fail "wasm-bindgen-cli did not build"
}

use_cargo_fuzz() {
  PATH=$cache/cargo-fuzz/bin:$PATH
  has cargo-fuzz || bounded 1800 cargo install --quiet --locked --debug --root "$cache/cargo-fuzz" cargo-fuzz ||
    fail "cargo-fuzz did not build"
}

use_kubernetes() {
  use_conda helm kubernetes-helm || say "the tests of the chart will be skipped: install helm, or micromamba"
  use_conda kube-apiserver kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd ||
    say "the tests that need a control plane will be skipped: install micromamba to run them"
}
