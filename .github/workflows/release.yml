name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    # Its glibc is the oldest that the results then need.
    container: quay.io/pypa/manylinux_2_28_x86_64
    env:
      PYTHON: /opt/python/cp311-cp311/bin/python
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@master
        with:
          toolchain: "1.95"
      - name: Build the wheel, which builds the programs too
        run: |
          "$PYTHON" -m pip wheel --no-deps --wheel-dir dist --config-settings "maturin.build-args=--compatibility manylinux_2_28" .
          cp target/release/wavesmith target/release/libwavesmith-hsa .
          tar czf dist/wavesmith-x86_64-linux.tar.gz wavesmith libwavesmith-hsa LICENSE-APACHE LICENSE-MIT
      - name: Try the wheel outside the checkout
        run: |
          "$PYTHON" -m venv /tmp/fresh
          /tmp/fresh/bin/pip install dist/*manylinux*.whl
          cp examples/saxpy.s /tmp/fresh
          cd /tmp/fresh
          bin/python -c 'import wavesmith; wavesmith.load("saxpy.s").kernel()'
          bin/wavesmith run saxpy.s --grid 4 --block 256 --arg f32:2 --arg range:f32:1000 --arg range:f32:1000 \
            --arg u32:1000 --expect y=range:f32:1000:0:3
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft ./*
        env:
          GH_TOKEN: ${{ github.token }}
