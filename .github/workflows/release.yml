name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  windows:
    runs-on: windows-2022
    env:
      RUSTFLAGS: -Ctarget-feature=+crt-static
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo test --locked
      - run: cargo build --release --locked
      - run: python packaging/licences.py packaging/NOTICES.txt
      - run: |
          dotnet pack packaging -o dist "-p:Version=${GITHUB_REF_NAME#v}" "-p:Program=$(cygpath -w "$PWD/target/release/postlink.exe")"
          7z a "dist/postlink-$GITHUB_REF_NAME-x86_64-windows.zip" LICENSE ./packaging/NOTICES.txt ./target/release/{postlink,cargo-postlink}.exe
      - uses: actions/upload-artifact@v4
        with: { name: windows, path: dist }

  linux:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: test "v$(cargo pkgid | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: cargo test --locked
      - run: CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked
      - run: python3 packaging/licences.py NOTICES.txt
      - run: mkdir dist && tar -czf "dist/postlink-$GITHUB_REF_NAME-x86_64-linux.tar.gz" LICENSE NOTICES.txt -C target/release postlink cargo-postlink
      - uses: actions/upload-artifact@v4
        with: { name: linux, path: dist }

  publish:
    needs: [windows, linux]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
