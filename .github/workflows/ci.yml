name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends openmpi-bin libopenmpi-dev
      # Pinned, since each release of clippy brings new warnings.
      - run: rustup toolchain install 1.95 --profile minimal -c clippy -c rustfmt && rustup default 1.95
      - run: ./dev fetch
      - run: ./dev lint
      - run: ./dev test
      - run: ./dev check releases
      - run: ./dev gpu-bundle

  sanitizers:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal -c rust-src && rustup default 1.95
      - run: ./dev check sanitize

  packages:
    runs-on: ubuntu-22.04 # the packages need the glibc that they are built on
    steps:
      - uses: actions/checkout@v4
      - name: Use the oldest Rust that devreg supports
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"
      - run: ./dev package
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/packages/devreg[-_]*
      # As root, to install the .deb.
      - run: sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" ./dev check packaging --no-skips

  dist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal -t aarch64-unknown-linux-gnu && rustup default 1.95
      - run: ./dev dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: build/dist/
      - run: ./dev check dist --no-skips
      - run: ./dev check dist-suites

  # Tests the very files that the job above cross-built.
  arm:
    needs: dist
    runs-on: ubuntu-24.04-arm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: build/dist/
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: ./dev check dist Wheel Tarball GitUrl --no-skips
      - run: ./dev check dist-suites
