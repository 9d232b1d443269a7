#!/usr/bin/env bash
# The one entry point. It writes only to this checkout and to the usual caches.
set -euo pipefail
cd "$(dirname "$0")"
source scripts/tools.sh

usage() {
  cat <<'TEXT'
usage: ./build.sh [COMMAND]
  (none)       build every artifact into dist/
  demo         build the module, and show it refusing a real eviction
  test         build everything, and run the tests
  lint         rustfmt, clippy, ESLint, tsc and actionlint
  bench        measure every interface
  fuzz TARGET [SECONDS]    fuzz call, manifests or patch; 900 s by default
  serve        build the playground, and serve it on loopback
  module | policies | cli | npm | playground    build one artifact
TEXT
}

wasm=${CARGO_TARGET_DIR:-target}/wasm32-unknown-unknown

# Panic messages hold source paths, which should not depend on the machine.
cargo_wasm() {
  cargo build --locked --target wasm32-unknown-unknown \
    --config "target.wasm32-unknown-unknown.rustflags=['--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}/registry/src=crates']" "$@"
}

shrink() {
  node_modules/.bin/wasm-opt -O3 --strip-debug --strip-producers --strip-target-features "$1" -o "$2" "${@:3}"
}

build_module() {
  use_rust
  cargo_wasm --release -p podballast-plain
  mkdir -p dist
  install -m 644 "$wasm/release/podballast_plain.wasm" dist/podballast.wasm
}

build_policies() {
  use_rust
  use_node
  cargo_wasm --profile policy -p podballast-budget -p podballast-spread -p podballast-protection
  mkdir -p dist/policies
  for policy in budget spread protection; do
    shrink "$wasm/policy/podballast_$policy.wasm" "dist/policies/$policy.wasm"
    cp "policies/$policy/policy.yaml" "dist/policies/$policy.yaml"
  done
}

build_cli() {
  use_rust
  cargo build --locked --release -p podballast-cli
  mkdir -p dist
  install "${CARGO_TARGET_DIR:-target}/release/podballast" dist/podballast
  ln -sf podballast dist/kubectl-podballast
}

# Also what npm runs when it installs the package from git.
build_package() {
  use_rust
  use_node
  use_wasm_bindgen
  cargo_wasm --profile small -p podballast-npm
  rm -rf npm/generated npm/dist
  mkdir -p npm/generated npm/dist
  wasm-bindgen --target web --omit-default-module-path --out-dir npm/generated --out-name bindings "$wasm/small/podballast_npm.wasm"
  # Functions that are alike compress best when they stay whole and stand side by side.
  shrink npm/generated/bindings_bg.wasm npm/dist/podballast.wasm \
    --one-caller-inline-max-function-size 0 --flexible-inline-max-function-size 0 --reorder-functions-by-name
  cargo run --locked --quiet -p podballast-core --example schema --features schema >npm/dist/schema.json
  node_modules/.bin/tsx npm/build.ts
}

build_npm() {
  build_package
  mkdir -p dist
  rm -f dist/podballast-*.tgz
  npm pack --silent --ignore-scripts --pack-destination dist
}

build_playground() {
  node_modules/.bin/vite build playground --logLevel warn
}

build_all() {
  build_module
  build_policies
  build_cli
  build_npm
  build_playground
}

run_tests() {
  build_all
  use_kubernetes
  cargo test --locked
  cargo check --locked --target wasm32-unknown-unknown -p podballast
  CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUNNER=wasm-bindgen-test-runner \
    cargo test --locked --target wasm32-unknown-unknown -p podballast-npm
  node --import tsx --test --test-concurrency=1 tests/*.test.js tests/*/*.test.js
}

# The code is safe Rust, so no sanitizer is needed, and with it no nightly compiler.
run_fuzzer() {
  use_rust
  use_node
  use_cargo_fuzz
  local corpus=target/corpus/${1:?name a target: call, manifests or patch}
  node_modules/.bin/tsx fuzz/seed.ts "$1" "$corpus"
  CARGO_PROFILE_RELEASE_LTO=false CARGO_PROFILE_RELEASE_STRIP=false \
    cargo fuzz run --sanitizer none --codegen-units 4 --target-dir target/fuzz "$1" "$corpus" -- \
    -max_total_time="${2:-900}" -max_len=16384 -timeout=20
}

run_lint() {
  use_rust
  use_node
  if [[ ! -f npm/dist/index.js ]]; then build_package; fi
  cargo fmt --all --check
  cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
  cargo clippy --locked --target wasm32-unknown-unknown -p podballast-npm --all-targets -- -D warnings
  node_modules/.bin/eslint --max-warnings 0 .
  node_modules/.bin/prettier --log-level warn --check '**/*.{ts,tsx,js,css}'
  node_modules/.bin/tsc --strict --noEmit
  if use_conda actionlint actionlint; then actionlint; else say "actionlint was not run: install it, or micromamba"; fi
}

case ${1:-all} in
  all) build_all ;;
  module | policies | cli | npm | package) "build_$1" ;;
  playground) build_package; build_playground ;;
  serve) build_package; build_playground; exec node_modules/.bin/vite preview playground --host 127.0.0.1 ;;
  demo) build_module; use_node; node_modules/.bin/tsx examples/hosts/demo.ts ;;
  test) run_tests ;;
  lint) run_lint ;;
  fuzz) run_fuzzer "${@:2}" ;;
  bench) build_all; use_kubernetes; node_modules/.bin/tsx bench/main.ts "${@:2}" ;;
  -h | --help | help) usage ;;
  *) usage >&2; exit 2 ;;
esac
