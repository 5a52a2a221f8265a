"""Compares the file and line of every frame with llvm-symbolizer's and SymCache's, and sorts the differences."""

import collections
import json
import posixpath
import re
import shutil
import sys
import tempfile
from pathlib import Path

from inputs import LARGE, POSTLINK, SYMCACHE, WORKLOADS, addresses, as_lines, output

COUNT: int = 100_000
HIDDEN_LINES: tuple[int, ...] = (0xFEEFEE, 0xF00F00)

Place = tuple[str, int]
Answers = dict[int, list[Place]]


def place(file: str, line: int) -> Place:
    """Tools spell one path differently, and differ on whether code without a line has a file."""
    if line == 0 or line in HIDDEN_LINES:
        return ("", 0)
    return (posixpath.normpath(file.replace("\\", "/").lower()), line)


def from_rows(text: str) -> Answers:
    answers: Answers = collections.defaultdict(list)
    for rva, _, file, line, *_ in (row.split("\t") for row in text.splitlines()):
        answers[int(rva, 16)].append(place(file, int(line or 0)))
    return answers


def from_llvm(binary: Path, rvas: list[int]) -> Answers:
    command = ["llvm-symbolizer-19", "--relative-address", "--output-style=JSON", "--no-demangle", f"--obj={binary}"]
    rows = (json.loads(row) for row in output(command, as_lines(rvas)).splitlines())
    return {rva: [place(f["FileName"], f["Line"]) for f in row["Symbol"]] for rva, row in zip(rvas, rows, strict=True)}


def kind_of_difference(ours: list[Place], peers: list[list[Place]], in_function: bool) -> str:
    if not in_function:
        return "in no function for us"
    if ours == [("", 0)]:
        return "no line for us"
    if all(peer == [("", 0)] for peer in peers):
        return "no line for the peers"
    if any(len(peer) == len(ours) for peer in peers):
        return "another line"
    return "other inlined frames"


def compare(binary: Path, scratch: Path) -> bool:
    """Lookups go through a store, as a user's do."""
    sample = addresses(binary, COUNT)
    rvas, store = sorted(set(sample)), f"--store={scratch}/store"
    output([POSTLINK, "archive", store, binary])
    text = output([POSTLINK, "resolve", store, "--rva", "--format=tsv"], as_lines(rvas))
    ours, resolved = from_rows(text), {int(rva, 16) for rva in re.findall(r"^(\w+)\t.*\tresolved$", text, re.M)}
    peers, remarks = [], []
    try:
        peers.append(from_llvm(binary, rvas))
    except RuntimeError:
        remarks.append("llvm-symbolizer crashes on it")
    if binary.with_suffix(".pdb").exists():
        output([SYMCACHE, "convert", binary.with_suffix(".pdb"), scratch / "cache"])
        peers.append(from_rows(output([SYMCACHE, "print", scratch / "cache"], as_lines(rvas))))

    kinds: dict[str, list[int]] = collections.defaultdict(list)
    for rva in sample:
        theirs = [peer.get(rva) or [("", 0)] for peer in peers]
        if ours[rva] not in theirs:
            kinds[kind_of_difference(ours[rva], theirs, rva in resolved)].append(rva)
    share = 100 - 100 * sum(map(len, kinds.values())) / COUNT
    with_lines = 100 * sum(ours[rva][0][1] > 0 for rva in sample) / COUNT
    remarks += [f"{len(found)} {kind} (as at {found[0]:#x})" for kind, found in sorted(kinds.items())]
    print(f"| {binary.parent.name}/{binary.name} | {with_lines:.1f}% | {share:.3f}% | {'; '.join(remarks)} |", flush=True)
    return share >= 99.9


def modules() -> list[Path]:
    small = [*WORKLOADS.glob("node-pty/prebuilds/win32-*/*"), *WORKLOADS.glob("debugpy/**/*_x86.*")]
    with_pdb = [path for path in small if path.suffix in (".dll", ".exe", ".node") and path.with_suffix(".pdb").exists()]
    libc = Path(output(["gcc", "-print-file-name=libc.so.6"]).strip()).resolve()
    return [*LARGE.values(), *sorted(with_pdb), libc, POSTLINK]


def main() -> int:
    print("| module | with a line | agree | differences |\n|---|---|---|---|")
    agreed = True
    for binary in [Path(argument) for argument in sys.argv[1:]] or modules():
        scratch = Path(tempfile.mkdtemp())
        agreed &= compare(binary, scratch)
        shutil.rmtree(scratch)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
