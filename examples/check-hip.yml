# A workflow to copy into .github/workflows. It runs a project's HIP tests with no GPU, checks every kernel, and shows the
# findings on the pull request. Set the repository's variable WAVESMITH_URL to wavesmith's repository, and adapt the build.
name: HIP tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  security-events: write

jobs:
  test:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - name: Install HIP and wavesmith
        run: |
          apt-get update
          apt-get install -y --no-install-recommends hipcc libamdhip64-dev rocm-device-libs
          cargo install --locked --git "$WAVESMITH_URL" wavesmith
        env:
          WAVESMITH_URL: ${{ vars.WAVESMITH_URL }}
      # `-g` gives the findings their lines, and the mapping makes their paths relative to the repository.
      - run: hipcc -g -O2 -fdebug-prefix-map="$PWD"=. --offload-arch=gfx90a tests.hip -o tests
      - run: wavesmith exec --check --sarif findings.sarif -- ./tests
      - if: ${{ !cancelled() && hashFiles('findings.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: findings.sarif
