"""Measures postlink beside its peers, and prints the tables of docs/benchmarks.md."""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pefile
from inputs import (
    ALPAQA,
    DUMP_SYMS,
    LARGE,
    POSTLINK,
    RELEASE,
    SYMCACHE,
    WORKLOADS,
    Command,
    addresses,
    as_lines,
    libc,
    output,
    symbol_file,
)

ROUNDS: int = 9
# A command that has used up this much takes no part in further rounds.
SECONDS_PER_COMMAND: float = 12
MODULES: dict[str, Path] = {**LARGE, "alpaqa": ALPAQA}
STORE: Path = Path("store")


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds * 1000:.1f} ms"


def once(command: Command, stdin: str) -> float:
    with open(stdin, "rb") as source:
        started = time.perf_counter()
        code = subprocess.call(command, stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
    if code not in (0, 1):
        raise RuntimeError(f"{command} ended with {code}")
    return seconds


def race(*commands: Command, stdin: str = os.devnull, before: Callable[[], object] = lambda: None) -> list[Cost]:
    """Runs the commands in turn, so that a slow moment of the machine hits all alike, and takes medians."""
    times: list[list[float]] = [[] for _ in commands]
    peaks = []
    for command, seconds in zip(commands, times, strict=True):
        before()
        first = once(["/usr/bin/time", "-q", "-f", "%M", "-o", "peak", *command], stdin)
        if first > SECONDS_PER_COMMAND:
            seconds.append(first)
        peaks.append(int(Path("peak").read_text()) * 1024 / 1e6)
    for _ in range(ROUNDS):
        for command, seconds in zip(commands, times, strict=True):
            if sum(seconds) < SECONDS_PER_COMMAND:
                before()
                seconds.append(once(command, stdin))
    return [Cost(statistics.median(seconds), peak) for seconds, peak in zip(times, peaks, strict=True)]


def empty_store() -> None:
    shutil.rmtree(STORE, ignore_errors=True)


def postlink(*arguments: object) -> Command:
    return [POSTLINK, "--store", STORE, *arguments]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def archiving() -> None:
    peaks = ("peak memory", "SymCache's peak", "dump_syms' peak")
    heading("archive", "postlink", "SymCache", "dump_syms", "against the faster", *peaks)
    ratios = []
    for name, binary in MODULES.items():
        symbols = symbol_file(binary)
        peers: list[Command] = [[SYMCACHE, "convert", symbols, "cache"], [DUMP_SYMS, "--inlines", "-o", "sym", symbols]]
        ours, cache, sym = costs = race(postlink("archive", binary), *peers, before=empty_store)
        ratios.append(min(cache.seconds, sym.seconds) / ours.seconds)
        row(name, *costs, f"{ratios[-1]:.1f}x", *(f"{cost.megabytes:.0f} MB" for cost in costs))
    row("geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.1f}x", "", "", "")


def gsym() -> None:
    """GSYM holds no unwind data, so ours is left out of the size."""
    heading("ELF", "GSYM's bytes", "postlink's", "of GSYM", "archive", "llvm-gsymutil", "ratio")
    for name, binary in {"libc": libc(), "alpaqa": ALPAQA}.items():
        Path("gsym").unlink(missing_ok=True)
        convert: Command = ["llvm-gsymutil-19", "--quiet", f"--convert={symbol_file(binary)}", "--out-file=gsym"]
        ours, peer = race(postlink("archive", binary), convert, before=empty_store)
        whole, unwind, _ = archive_anew(binary)
        size, lean = Path("gsym").stat().st_size, whole - unwind
        row(name, f"{size:,}", f"{lean:,}", f"1/{size / lean:.1f}", ours, peer, ratio(ours, peer))


def archive_anew(binary: Path) -> tuple[int, int, str]:
    """Returns the database's size, its unwind bytes and its path."""
    empty_store()
    (archived,) = json.loads(output(postlink("archive", "--format=json", binary)))["archived"]
    return archived["bytes"], archived["unwind_bytes"], archived["database"]


def prepare(binary: Path) -> tuple[int, int, str]:
    """Makes the cache and the store."""
    output([SYMCACHE, "convert", symbol_file(binary), "cache"])
    return archive_anew(binary)


def sizes() -> None:
    heading("bytes", "PDB or DWARF", "SymCache", "postlink", "of SymCache", "with unwind data", "of SymCache")
    ratios = []
    for name, binary in MODULES.items():
        whole, unwind, _ = prepare(binary)
        file, cache = symbol_file(binary).stat().st_size, Path("cache").stat().st_size
        lean, full = cache / (whole - unwind), cache / whole
        ratios.append((lean, full))
        row(name, f"{file:,}", f"{cache:,}", f"{whole - unwind:,}", f"1/{lean:.1f}", f"{whole:,}", f"1/{full:.1f}")
    lean, full = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    row("geometric mean", "", "", "", f"1/{lean:.1f}", "", f"1/{full:.1f}")


def lookups() -> None:
    heading("a million lookups", "in process", "SymCache", "ratio", "printed as TSV", "SymCache", "ratio")
    for name, binary in MODULES.items():
        timers: list[Command] = [[RELEASE / "examples/lookup-time", prepare(binary)[2]], [SYMCACHE, "time", "cache"]]
        text = as_lines(addresses(binary, 1_000_000))
        Path("rvas").write_text(text)
        rounds = [[float(output(timer, text)) for timer in timers] for _ in range(ROUNDS)]
        inside, peer = (Cost(statistics.median(column), 0) for column in zip(*rounds, strict=True))
        ours, cache = race(postlink("resolve", "--rva", "--format=tsv"), [SYMCACHE, "print", "cache"], stdin="rvas")
        row(name, inside, peer, ratio(inside, peer), ours, cache, ratio(ours, cache))


def ratio(ours: Cost, peer: Cost) -> str:
    return f"{peer.seconds / ours.seconds:.1f}x"


def write_map(path: Path, name: str, timestamp: int, symbols: int) -> None:
    """A map as link.exe writes it, with C++ names made of random words."""
    generator = random.Random(timestamp)
    words = ["".join(generator.choices("abcdefghiklmnoprstu", k=7)).title() for _ in range(min(symbols, 5000))]
    with path.open("w") as file:
        file.write(f" {name}\n\n Timestamp is {timestamp:08x}\n\n Preferred load address is 10000000\n\n")
        file.write(f" Start Length Name Class\n 0001:00000000 {symbols * 64:08x}H .text CODE\n\n")
        file.write("  Address Publics by Value Rva+Base Lib:Object\n\n")
        for number in range(symbols):
            if number % 40 == 0:
                owner, space = generator.choices(words, k=2)
            first, second, argument = generator.choices(words, k=3)
            symbol = f"?{first}{second}@C{owner}@{space}@@QAEHPAV{argument}@@@Z"
            file.write(f" 0001:{number * 64:08x}       {symbol} {0x10001000 + number * 64:08x} f   {owner}.obj\n")
        file.write("\n entry point at 0001:00000000\n")


def one_lookup() -> None:
    """The crowded store has 100 builds of each of 100 modules, the large ones' names among them."""
    heading("one lookup", "postlink", "among 10,000 builds", "llvm-symbolizer", "ratio", "ratio among 10,000")
    Path("maps").mkdir()
    names = [binary.stem for binary in LARGE.values()] + [f"module{number}" for number in range(97)]
    for number in range(10_000):
        write_map(Path(f"maps/{number}.map"), names[number % 100], 0x5000_0000 + number, 4)
    output([POSTLINK, "archive", "--store=crowd", "maps"])
    for name, binary in LARGE.items():
        prepare(binary)
        output([POSTLINK, "archive", "--store=crowd", "--release=1.0", binary])
        rva = f"{addresses(binary, 1)[0]:#x}"
        query = ["resolve", f"{binary.name}+{rva}"]
        crowded: Command = [POSTLINK, "--store=crowd", *query, "--release=1.0"]
        if "build:" not in output(crowded):
            raise RuntimeError(f"{query} was not resolved")
        peer: Command = ["llvm-symbolizer-19", "--relative-address", f"--obj={binary}", rva]
        alone, crowd, llvm = race(postlink(*query), crowded, peer)
        row(name, alone, crowd, llvm, ratio(alone, llvm), ratio(crowd, llvm))


def maps() -> None:
    heading("map", "archive", "sort -k2", "ratio", "peak memory", "second run")
    os.environ["LC_ALL"] = "C"
    for symbols in (101_200, 1_012_000):
        path = Path("large.map")
        write_map(path, "large", 0x5000_0000, symbols)
        ours, sort = race(postlink("archive", path), ["sort", "-k2", path], before=empty_store)
        (again,) = race(postlink("run", path))
        row(f"{path.stat().st_size / 1e6:.0f} MB", ours, sort, ratio(ours, sort), f"{ours.megabytes:.0f} MB", again)


def with_pefile(dlls: list[Path]) -> float:
    started = time.perf_counter()
    for dll in dlls:
        image = pefile.PE(dll, fast_load=True)
        image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_BASERELOC"]])
        image.relocate_image(0x6000_0000)
        if image.OPTIONAL_HEADER.CheckSum:
            image.OPTIONAL_HEADER.CheckSum = image.generate_checksum()
        image.write("moved.dll")
    return time.perf_counter() - started


def the_step() -> None:
    heading("job", "time", "compared with", "time", "ratio")

    def fresh_copy() -> None:
        shutil.rmtree("pywin32", ignore_errors=True)
        Path("bases.txt").unlink(missing_ok=True)
        shutil.copytree(WORKLOADS / "pywin32", "pywin32")
        os.sync()

    (ours,) = race(postlink("rebase", "pywin32"), before=fresh_copy)
    fresh_copy()
    moved = json.loads(output(postlink("rebase", "pywin32", "--dry-run", "--format=json")))["rebased"]
    dlls = [Path(dll["file"]) for dll in moved if dll["action"] == "rebased"]
    peer = Cost(statistics.median(with_pefile(dlls) for _ in range(3)), 0)
    row(f"rebase pywin32's {len(dlls)} DLLs", ours, "pefile", peer, ratio(ours, peer))

    folder = LARGE["rustc_driver"].parent
    check, archive = race(postlink("check", folder), postlink("archive", folder), before=empty_store)
    row("check the rust folder", check, "archive", archive, ratio(check, archive))
    for name, binary in LARGE.items():
        (first,) = race(postlink("run", binary), before=empty_store)
        (second,) = race(postlink("run", binary))
        row(f"second run on {name}", second, "the first", first, ratio(second, first))


def main() -> None:
    parts = {part.__name__: part for part in (sizes, archiving, gsym, lookups, one_lookup, maps, the_step)}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
