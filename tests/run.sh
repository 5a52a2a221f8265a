#!/bin/bash
# Runs every test, and first installs what they lack. Arguments choose tests by name.
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/lab/tools.sh
. tests/lab/s3.sh

debian build-essential clang-19 clang-tools-19 lld-19 llvm-19 libclang-rt-19-dev gcc-mingw-w64-{i686,x86-64}-win32 \
    gdb gdb-multiarch gdbserver debuginfod qemu-user dwz cmake ninja-build chromium git curl
python_tools
samples
symbol_clients
wine_prefix
msbuild_and_powershell
windows_target
start_s3

for target in '' '--test lab' '--test cli --target x86_64-pc-windows-msvc'; do
    if [ -d ../shared/corpus ]; then
        cargo test --locked $target -- --include-ignored "$@"
    else
        # Without the folder of other people's maps, the tests that read it report themselves as ignored.
        cargo test --locked $target -- "$@"
        cargo test --locked $target -- --ignored --skip corpus:: "$@"
    fi
done
