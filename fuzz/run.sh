#!/bin/bash
# fuzz/run.sh [SECONDS [TARGET...]]: runs libFuzzer on the targets in seeds.txt, for ten minutes each.
# Inputs and findings are kept in fuzz/target/TARGET.
set -euo pipefail
cd "$(dirname "$0")/.."
host=$(rustc --print host-tuple) seconds=${1:-600}
coverage=$(printf -- ' -Cllvm-args=-sanitizer-coverage-%s' level=4 inline-8bit-counters pc-table trace-compares)
[ -e fuzz/Cargo.lock ] || cp Cargo.lock fuzz
RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module$coverage" \
    cargo build -q --release --manifest-path fuzz/Cargo.toml --target "$host"

status=0
for target in $([ $# -gt 1 ] && echo "${@:2}" || cut -d' ' -f1 fuzz/seeds.txt); do
    work=fuzz/target/$target
    mkdir -p "$work/corpus"
    cp $(sed -n "s/^$target //p" fuzz/seeds.txt) "$work/corpus"
    FUZZ_TARGET=$target RAYON_NUM_THREADS=1 "fuzz/target/$host/release/postlink-fuzz" "$work/corpus" \
        -max_total_time="$seconds" -timeout=10 -rss_limit_mb=2048 -artifact_prefix="$work/" >"$work/log" 2>&1 || status=1
    echo "$target: $(tail -n 1 "$work/log")"
done
exit $status
