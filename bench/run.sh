#!/bin/bash
# bench/run.sh [speed [PART...] | stacks | diff | series | growth [JOB...] | bucket | server | agreement [BINARY...]]: measures postlink beside its peers.
# The workloads are other people's binaries, so they stay in the cache.
set -euo pipefail
cd "$(dirname "$0")/.."
. tests/lab/tools.sh
. tests/lab/s3.sh

debian llvm-19 libc6-dbg time curl wrk gcc-mingw-w64-x86-64-win32
python_tools
samples
wine_prefix

# Installing a conda package would rewrite paths inside its PDBs, so it is only unpacked.
for package in python=3.12.14 libzlib=1.3.1 openssl=4.0.2 rust=1.93.1; do
    conda_install "$LAB/workloads/${package%=*}" "$package" win-64
done
for version in 3.5.7 3.6.1; do
    conda_install "$LAB/workloads/openssl-$version" "openssl=$version" win-64
done

[ -x "$LAB/dump_syms/bin/dump_syms" ] || cargo install --locked --root "$LAB/dump_syms" dump_syms@2.3.9
[ -x "$LAB/minidump-stackwalk/bin/minidump-stackwalk" ] ||
    cargo install --locked --root "$LAB/minidump-stackwalk" minidump-stackwalk@0.27.0
cargo build -q --release --locked --manifest-path bench/symcache/Cargo.toml --target-dir "$LAB/symcache"
# With line tables, postlink is a workload for itself.
CARGO_PROFILE_RELEASE_DEBUG=line-tables-only cargo build -q --release --locked --bin postlink --example lookup-time

case ${1:-series} in series | speed) . bench/fetch-series.sh ;; esac
if [ "${1:-bucket}" = bucket ]; then
    (start_s3 && python bench/bucket.py && echo)
    [ $# = 0 ] || exit 0
fi
if [ $# = 0 ]; then
    for part in speed stacks diff series growth server agreement; do python "bench/$part.py"; echo; done
else
    python "bench/$1.py" "${@:2}"
fi
