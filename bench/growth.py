"""Runs each command on a usual input and on ten times as much, and prints the table of docs/benchmarks.md."""

import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pefile
from inputs import DEMO, POSTLINK, REPOSITORY, crowd, output
from speed import Cost, heading, row

ROUNDS: int = 3
MODULES: int = 500
BUILDS: int = 1_000
REPORTS: int = 500
EVENT: str = (DEMO / "crashes/event.txt").read_text()


@dataclass
class Job:
    title: str
    # It runs in the folder that `make_inputs` has filled.
    arguments: str
    before: Callable[[], object] = lambda: None


def write_modules(folder: Path, count: int, first_timestamp: int) -> None:
    """Copies of the demo's codec.dll and its map, each with a name, timestamp and debug id of its own."""
    image, text = pefile.PE(DEMO / "bin/codec.dll"), (DEMO / "bin/codec.map").read_text()
    original = bytes(image.__data__).replace(b"codec.pdb", b"other.pdb")
    id_at = original.index(b"RSDS") + 4
    folder.mkdir()
    for number in range(count):
        name, timestamp, dll = f"{chr(ord('a') + number % 26)}{number}", first_timestamp + number, bytearray(original)
        dll[id_at : id_at + 16] = uuid.uuid5(uuid.NAMESPACE_OID, str(timestamp)).bytes
        struct.pack_into("<I", dll, image.FILE_HEADER.get_field_absolute_offset("TimeDateStamp"), timestamp)
        (folder / f"{name}.dll").write_bytes(dll)
        (folder / f"{name}.map").write_text(text.replace("codec", name, 1).replace("6955b900", f"{timestamp:08x}"))


def write_reports(folder: Path, texts: list[str]) -> None:
    folder.mkdir()
    for number, text in enumerate(texts):
        (folder / f"{number}.txt").write_text(text)


def make_inputs(scale: int) -> None:
    for release, first_timestamp in (("1", 0x4000_0000), ("2", 0x4100_0000)):
        write_modules(Path(f"bin{release}"), MODULES * scale, first_timestamp)
        output([POSTLINK, "archive", "--store=releases", f"--release={release}", f"bin{release}"])
    crowd(Path("maps"), Path("builds"), BUILDS * scale)
    output([POSTLINK, "archive", "--store=builds", DEMO / "bin"])
    output([POSTLINK, "archive", "--store=demo", DEMO / "bin"])

    reports = range(REPORTS * scale)
    write_reports(Path("known"), [EVENT for _ in reports])
    write_reports(Path("missing"), [EVENT.replace("6955b900", f"{0x7000_0000 + number:08x}") for number in reports])
    write_reports(Path("vague"), [f"Crash at filter.dll+{0x1000 + number % 128:#x}\n" for number in reports])
    Path("list").write_text("".join(f"{0x1000 + number % 128:#x}\n" for number in range(100_000 * scale)))
    loads = "".join(
        f"ModLoad: {base:08x} {base + 0x5000:08x} m{base:x}.dll\n" for base in range(1 << 28, 2 << 28, 1 << 22)
    )
    run = loads + "ModLoad: 61000000 61005000 filter.dll\nAccess violation at address 61001060\n"
    Path("log").write_text(run * 200 * scale)

    Path("lib").mkdir()
    mappings = []
    for number in range(100 * scale):
        library = shutil.copy(REPOSITORY / "tests/data/seeds/libcodec.so", Path(f"lib/lib{number}.so").absolute())
        start = 0x7F00_0000_0000 + (number << 20)
        mappings.append(f"{start:x}-{start + 0x1000:x} r-xp 00000000 08:01 {number + 1} {library}\n")
    Path("mappings").write_text("".join(mappings))


def remove_output() -> None:
    """It is only moved aside: ext4 is slow to make files right after many were deleted."""
    if Path("out").exists():
        Path("out").rename(f"old-{uuid.uuid4()}")
    Path("bases.txt").unlink(missing_ok=True)


def copy_of(folder: str) -> Callable[[], object]:
    def copy() -> None:
        remove_output()
        shutil.copytree(folder, "out")

    return copy


JOBS: list[Job] = [
    Job("`run`, 500 modules", "run --store=out bin1", remove_output),
    Job("`check`", "check bin1"),
    Job("`bases`", "bases bin1"),
    Job("`rebase`", "rebase out", copy_of("bin1")),
    Job("`archive --release`", "archive --store=out --release=1 bin1", remove_output),
    Job("`diff`", "diff --store=releases 1 2"),
    Job("`resolve --rva` without a module", "resolve --store=releases --release=1 --rva 0x1004"),
    Job("`store list`, 1,000 builds", "store list --store=builds"),
    Job("`store verify`", "store verify --store=builds"),
    Job("`store label`", "store label --store=out --module=filter.dll --add=1", copy_of("builds")),
    Job("`store prune`", "store prune --store=out --keep=10 --yes", copy_of("builds")),
    Job("`store compact`", "store compact --store=out --yes", copy_of("builds")),
    Job("`store copy`", "store copy --store=builds out", remove_output),
    Job("`store export`", "store export --store=releases --as=breakpad out", remove_output),
    Job("`resolve --symbol`", "resolve --store=builds --symbol=draw_row"),
    Job("`resolve`, 500 reports", "resolve --store=builds known"),
    Job("The same, of builds that are missing", "resolve --store=builds missing"),
    Job("The same, each fitting all of 250 builds", "resolve --store=../1/builds vague"),
    Job("`resolve`, 100,000 addresses as text", "resolve --store=demo --module=filter.dll --rva list"),
    Job("`resolve`, a log with 200 module lists", "resolve --store=demo log"),
    Job("`gdb`, 100 libraries", "gdb --maps=mappings"),
]


def measure(job: Job) -> Cost:
    """Processor time, so that the disk's waits do not count."""
    costs = []
    for _ in range(ROUNDS):
        job.before()
        timed = ["/usr/bin/time", "-q", "-f", "%U %S %M", "-o", "cost", str(POSTLINK), *job.arguments.split()]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
        if done.returncode not in (0, 1):
            raise RuntimeError(f"{job.arguments}: {done.stderr[:1000]}")
        user, system, kibibytes = map(float, Path("cost").read_text().split())
        costs.append(Cost(user + system, kibibytes * 1024 / 1e6))
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def main() -> None:
    """Arguments choose jobs by a part of their titles."""
    for scale in (1, 10):
        Path(str(scale)).mkdir()
        with chdir(str(scale)):
            make_inputs(scale)
    heading("job", "processor time", "at ten times", "peak memory", "at ten times")
    for job in JOBS:
        if not sys.argv[1:] or any(part in job.title for part in sys.argv[1:]):
            with chdir("1"):
                usual = measure(job)
            with chdir("10"):
                large = measure(job)
            times, peaks = zip(*((f"{c.seconds:.2f} s", f"{c.megabytes:.0f} MB") for c in (usual, large)), strict=True)
            row(job.title, *times, *peaks)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main()
