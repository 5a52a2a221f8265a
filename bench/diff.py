"""Compares two releases of OpenSSL from the store, checks the result, and times it beside dump_syms."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import pefile
from inputs import DUMP_SYMS, WORKLOADS, Command, code_ranges, output
from speed import heading, postlink, race, row

RELEASES: dict[str, Path] = {
    version: WORKLOADS / f"openssl-{version}/Library/bin/libcrypto-3-x64.dll" for version in ("3.5.7", "3.6.1")
}


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise SystemExit(f"{what}: postlink has {found}, and not {expected}")


def exports(binary: Path) -> dict[str, int]:
    image = pefile.PE(binary, fast_load=True, max_symbol_exports=1 << 16)
    image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]])
    symbols = image.DIRECTORY_ENTRY_EXPORT.symbols
    return {symbol.name.decode() if symbol.name else f"#{symbol.ordinal}": symbol.ordinal for symbol in symbols}


def growth(sizes: dict[str, Any]) -> int:
    return (sizes["new_size"] or 0) - (sizes["old_size"] or 0)


def check(module: dict[str, Any]) -> None:
    old, new = map(exports, RELEASES.values())
    expect("added exports", sorted(module["exports_added"]), sorted(new.keys() - old.keys()))
    expect("removed exports", sorted(module["exports_removed"]), sorted(old.keys() - new.keys()))
    moved = {(name, old[name], new[name]) for name in old.keys() & new.keys() if old[name] != new[name]}
    expect("ordinals", {(each["name"], each["old"], each["new"]) for each in module["ordinals_changed"]}, moved)

    images = [pefile.PE(binary, fast_load=True).OPTIONAL_HEADER.SizeOfImage for binary in RELEASES.values()]
    expect("image sizes", [module["old_size"], module["new_size"]], images)
    old_code, new_code = (sum(map(len, code_ranges(binary))) for binary in RELEASES.values())
    expect("code sizes", module["code"], {"old_size": old_code, "new_size": new_code})
    for part in ("functions", "files", "folders"):
        expect(f"sum of {part}", sum(map(growth, module[part])) + growth(module["unattributed"]), new_code - old_code)


def main() -> None:
    for version, binary in RELEASES.items():
        output(postlink("archive", binary, "--release", version))
    diff = postlink("diff", *RELEASES, "--format=json")
    (module,) = json.loads(output(diff))["modules"]
    check(module)
    heading("exports added", "removed", "with another ordinal", "code", "in functions", "unattributed")
    counts = [f"{len(module[key]):,}" for key in ("exports_added", "exports_removed", "ordinals_changed")]
    parts = [growth(module["code"]), sum(map(growth, module["functions"])), growth(module["unattributed"])]
    row(*counts, *(f"{part:+,}" for part in parts))

    peers: list[Command] = [[DUMP_SYMS, "-o", "sym", binary.with_suffix(".pdb")] for binary in RELEASES.values()]
    ours, old, new = race(diff, *peers)
    both = old.seconds + new.seconds
    heading("diff from the store", "dump_syms on both PDBs", "ratio", "peak memory", "dump_syms' peak")
    peaks = [f"{megabytes:.0f} MB" for megabytes in (ours.megabytes, max(old.megabytes, new.megabytes))]
    row(ours, f"{both * 1000:.1f} ms", f"{both / ours.seconds:.1f}x", *peaks)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
