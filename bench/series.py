"""Measures `store compact` on successive real builds of three modules, and prints the tables of docs/benchmarks.md."""

import json
import shutil
import statistics
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

from inputs import LAB, POSTLINK, RELEASE, SYMCACHE, Command, addresses, as_lines, output
from speed import STORE, Cost, empty_store, heading, once, postlink, row

SERIES: Path = LAB / "series"
ROUNDS: int = 3
LOOKUP_ROUNDS: int = 9
COMPLETE: Path = Path("complete")


def binaries(series: str) -> list[Path]:
    """Oldest first. A debug file stands for its binary."""
    folders = sorted((SERIES / series).glob("[0-9]"))
    return [next(file for file in folder.iterdir() if file.suffix != ".pdb") for folder in folders]


def builds(store: Path) -> list[dict[str, Any]]:
    listed = json.loads(output([POSTLINK, "--store", store, "store", "list", "--format=json"]))["builds"]
    return sorted(listed, key=lambda build: (build["archived"], build["timestamp"] or ""))


def database_bytes(store: Path) -> int:
    return sum(file.stat().st_size for file in store.rglob("*.pldb"))


def symcache_bytes(binary: Path) -> int:
    output([SYMCACHE, "convert", binary.with_suffix(".pdb") if binary.suffix == ".dll" else binary, "cache"])
    return Path("cache").stat().st_size


def archive_and_compact(series: list[Path]) -> tuple[Cost, Cost]:
    """The time for each build, as medians. It leaves the complete store beside the compacted one."""
    archiving, compacting = [], []
    for _ in range(ROUNDS):
        empty_store()
        archiving.append(sum(once(postlink("archive", binary), "/dev/null") for binary in series) / len(series))
        shutil.rmtree(COMPLETE, ignore_errors=True)
        shutil.copytree(STORE, COMPLETE)
        # The first build has nothing to be compared with.
        compacting.append(once(postlink("store", "compact", "--yes"), "/dev/null") / (len(series) - 1))
    if len(builds(STORE)) != len(series) or "no damage" not in output(postlink("store", "verify")):
        raise RuntimeError(f"the store of {series[0].name} lacks a build, or is damaged")
    return Cost(statistics.median(archiving), 0), Cost(statistics.median(compacting), 0)


def lookups(series: list[Path]) -> list[object]:
    """Through the largest delta, which is the furthest from its keyframe."""
    deltas = [each for each in zip(builds(STORE), builds(COMPLETE), series, strict=True) if each[0]["keyframe"]]
    if not deltas:
        return ["no delta", "", "", "", ""]
    delta, complete, binary = max(deltas, key=lambda each: each[0]["bytes"])
    timers: list[Command] = [[RELEASE / "examples/lookup-time", build["database"]] for build in (complete, delta)]
    text = as_lines(addresses(binary, 1_000_000))
    rounds = [[float(output(timer, text)) for timer in timers] for _ in range(LOOKUP_ROUNDS)]
    whole, through = (Cost(statistics.median(column), 0) for column in zip(*rounds, strict=True))
    # That time leaves out opening the database.
    openings = [[once(timer, "/dev/null") for timer in timers] for _ in range(LOOKUP_ROUNDS)]
    opened = [Cost(statistics.median(column), 0) for column in zip(*openings, strict=True)]
    return [whole, through, f"{through.seconds / whole.seconds:.2f}x", *opened]


def main() -> None:
    heading("series", "builds", "deltas", "SymCache", "complete", "compacted", "of complete", "of SymCache")
    ratios: list[tuple[float, float]] = []
    lookup_rows: list[list[object]] = []
    time_rows: list[list[object]] = []
    for name in ("python", "crypto", "alpaqa"):
        series = binaries(name)
        archiving, compacting = archive_and_compact(series)
        cache, complete, compacted = sum(map(symcache_bytes, series)), database_bytes(COMPLETE), database_bytes(STORE)
        ratios.append((complete / compacted, cache / compacted))
        deltas = sum(build["keyframe"] is not None for build in builds(STORE))
        sizes = (f"{size:,}" for size in (cache, complete, compacted))
        row(name, len(series), deltas, *sizes, *(f"1/{ratio:.1f}" for ratio in ratios[-1]))
        lookup_rows.append([name, *lookups(series)])
        time_rows.append([name, archiving, compacting, f"{compacting.seconds / archiving.seconds:.1f}x"])
    means = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    row("geometric mean", "", "", "", "", "", *(f"1/{mean:.1f}" for mean in means))

    heading("a million lookups", "complete", "through a delta", "of complete", "opening complete", "opening the delta")
    for cells in lookup_rows:
        row(*cells)
    heading("for each build", "archive", "compact", "of archive")
    for cells in time_rows:
        row(*cells)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main()
