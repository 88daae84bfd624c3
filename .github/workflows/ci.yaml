name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@1.95.0
        with:
          components: rustfmt, clippy
      - uses: Swatinem/rust-cache@v2
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
  image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - run: docker build --file deploy/Dockerfile --tag redotap .
      - name: See that Oracle's client loads and tries to connect
        run: |
          docker run --read-only --network none --env REDOTAP_ORACLE_CONNECT=localhost/NONE \
            --env REDOTAP_CAPTURE_INCLUDE='APP.*' redotap check >check.txt || true
          cat check.txt
          grep ORA- check.txt
