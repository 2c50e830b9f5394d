name: Long suites

on:
  schedule:
    - cron: "0 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  suite:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        # `.ci/run` takes samples of these.
        command:
          - kernels/suite.py conform --check
          - kernels/suite.py random --count 500
          - hsail/suite.py ops
          - hsail/suite.py programs --check
          - hsail/suite.py random --count 500
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/tools
      - run: sh conformance/setup.sh
      - run: cargo build --locked --release
      - run: .venv/bin/python conformance/${{ matrix.command }}
