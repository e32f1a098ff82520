# Builds a wheel for each system with the plugin inside, and attaches them to a draft release of the tag.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  SOURCE: plugin_host/timbrify_host/plugin/source

jobs:
  # Every system builds from the DPF and Dear ImGui that the tests use, which are Debian 12's.
  libraries:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - run: |
          sed -i 's/^Types: deb$/Types: deb deb-src/' /etc/apt/sources.list.d/debian.sources
          apt-get update
          apt-get install -y --no-install-recommends dpf-source fonts-dejavu-core dpkg-dev
          apt-get source imgui
          mv imgui-*/ imgui
          cp -RL /usr/share/dpf dpf
          tar -czf libraries.tar.gz dpf imgui
      - uses: actions/upload-artifact@v4
        with: { name: libraries, path: libraries.tar.gz }

  wheel:
    needs: libraries
    strategy:
      matrix:
        include:
          - platform: manylinux_2_36_x86_64
            runner: ubuntu-latest
            container: debian:12
            packages: g++ pkg-config libgl-dev libx11-dev libxext-dev
          - platform: win_amd64
            runner: ubuntu-latest
            container: debian:12
            packages: g++-mingw-w64-x86-64-posix
            settings: CC=x86_64-w64-mingw32-gcc-posix CXX=x86_64-w64-mingw32-g++-posix AR=x86_64-w64-mingw32-ar
          - platform: macosx_11_0_arm64
            runner: macos-14
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    env:
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      TIMBRIFY_BINARIES: /tmp/plugin/bin
      TIMBRIFY_PLATFORM: ${{ matrix.platform }}
    steps:
      - if: matrix.container
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates git make python3-venv ${{ matrix.packages }}
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { name: libraries, path: /tmp }
      - name: Compile the plugin
        run: |
          tar -xzf /tmp/libraries.tar.gz -C /tmp
          make -j4 -C "$SOURCE" BUILD=/tmp/plugin DPF=/tmp/dpf IMGUI=/tmp/imgui ${{ matrix.settings }}
      - name: Build the wheel
        run: |
          python3 -m venv /tmp/tools
          /tmp/tools/bin/pip install build
          /tmp/tools/bin/python -m build --wheel
      - uses: actions/upload-artifact@v4
        with: { name: "wheel-${{ matrix.platform }}", path: dist/*.whl }

  release:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { pattern: wheel-*, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --generate-notes ./*.whl
        env:
          GH_TOKEN: ${{ github.token }}
