"""Compares the file and line of every frame with llvm-symbolizer's and SymCache's, and sorts the differences."""

import collections
import json
import os
import posixpath
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from inputs import LARGE, POSTLINK, SYMCACHE, WORKLOADS, addresses, as_lines, libc, output

COUNT: int = 100_000
HIDDEN_LINES: tuple[int, ...] = (0xFEEFEE, 0xF00F00)

Place = tuple[str, int]
Answers = dict[int, list[Place]]
NOTHING: list[Place] = [("", 0)]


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
    """llvm-symbolizer crashes on calls inlined from another object file. It is restarted after such an address."""
    command = ["llvm-symbolizer-19", "--relative-address", "--output-style=JSON", "--no-demangle", f"--obj={binary}"]
    quiet = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}
    answers: Answers = {}
    while rvas:
        done = subprocess.run(command, input=as_lines(rvas).encode(), capture_output=True, env=quiet, check=False)
        rows = [json.loads(row) for row in done.stdout.splitlines()]
        for rva, row in zip(rvas, rows, strict=False):
            # In the padding behind a function it gives no function, and that function's last line.
            named = [frame for frame in row["Symbol"] if frame["FunctionName"]]
            answers[rva] = [place(frame["FileName"], frame["Line"]) for frame in named] or NOTHING
        rvas = rvas[len(rows) + 1 :]
    return answers


def kind_of_difference(ours: list[Place], is_folded: bool, third_opinion: list[Place] | None) -> str:
    """docs/benchmarks.md explains each kind."""
    if len(ours) > 1 and ours[-1] == NOTHING[0]:
        return "generated" if third_opinion and ours[:-1] == third_opinion[:-1] else "generated, unconfirmed"
    if is_folded:
        return "folded"
    return "confirmed" if ours == third_opinion else "unexplained"


def compare(binary: Path, scratch: Path) -> bool:
    """Lookups go through a store, as a user's do. llvm-symbolizer is asked wherever SymCache differs."""
    sample, pdb = addresses(binary, COUNT), binary.with_suffix(".pdb")
    rvas, store = sorted(set(sample)), f"--store={scratch}/store"
    output([POSTLINK, "archive", store, binary])
    ours = from_rows(output([POSTLINK, "resolve", store, "--rva", "--format=tsv"], as_lines(rvas)))
    if pdb.exists():
        output([SYMCACHE, "convert", pdb, scratch / "cache"])
        cache = from_rows(output([SYMCACHE, "print", scratch / "cache"], as_lines(rvas)))
        rvas = [rva for rva in rvas if ours[rva] != cache.get(rva, NOTHING)]
    llvm = from_llvm(binary, rvas)
    rvas = [rva for rva in rvas if ours[rva] != llvm.get(rva)]

    kinds = {}
    if rvas:
        third = from_rows(output([SYMCACHE, "third-opinion", pdb], as_lines(rvas))) if pdb.exists() else {}
        results = json.loads(output([POSTLINK, "resolve", store, "--rva", "--format=json"], as_lines(rvas)))["results"]
        for rva, result in zip(rvas, results, strict=True):
            kinds[rva] = kind_of_difference(ours[rva], bool(result["aliases"]), third.get(rva))
    counts = collections.Counter(kinds[rva] for rva in sample if rva in kinds)
    examples = {kind: rva for rva, kind in kinds.items()}
    remarks = "; ".join(f"{count} {kind} ({examples[kind]:#x})" for kind, count in counts.most_common())
    share, with_lines = 1 - counts.total() / COUNT, sum(ours[rva][0][1] > 0 for rva in sample) / COUNT
    print(f"| {binary.parent.name}/{binary.name} | {with_lines:.1%} | {share:.3%} | {remarks} |", flush=True)
    return counts["unexplained"] + counts["generated, unconfirmed"] <= COUNT // 1000


def modules() -> list[Path]:
    small = [*WORKLOADS.glob("node-pty/prebuilds/win32-*/*"), *WORKLOADS.glob("debugpy/**/*_x86.*")]
    with_pdb = [
        path for path in small if path.suffix in (".dll", ".exe", ".node") and path.with_suffix(".pdb").exists()
    ]
    return [*LARGE.values(), *sorted(with_pdb), libc(), POSTLINK]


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
