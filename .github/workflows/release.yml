# A tag such as v0.1.0 becomes a release that users can run without a Rust toolchain.
name: release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wasm:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Check that the tag is the version of both packages
        run: |
          test "v$(jq -r .version package.json)" = "$GITHUB_REF_NAME"
          grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup default stable && rustup update stable && rustup target add wasm32-unknown-unknown
      - run: ./build.sh test
      - name: Collect
        run: |
          mkdir release
          cp dist/podballast.wasm dist/podballast-*.tgz dist/policies/* release/
          tar -czf release/playground.tar.gz -C dist playground
      - uses: actions/upload-artifact@v4
        with:
          name: wasm
          path: release/

  binary:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      SUFFIX: ${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v5
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - run: rustup default stable && rustup update stable && rustup target add "$TARGET"
      - run: cargo build --locked --release -p podballast-cli --target "$TARGET"
      - name: Pack
        run: |
          cp "target/$TARGET/release/podballast$SUFFIX" .
          tar -czf "podballast-$TARGET.tar.gz" "podballast$SUFFIX" LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: podballast-*.tar.gz

  publish:
    needs: [wasm, binary]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./* ../SHA256SUMS
