"""Where the benchmark's programs and inputs are. bench/run.sh puts them there."""

import os
import random
import subprocess
from pathlib import Path
from typing import Any

import pefile

LAB: Path = Path(os.environ["LAB"])
WORKLOADS: Path = LAB / "workloads"
REPOSITORY: Path = Path(__file__).resolve().parent.parent
RELEASE: Path = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target")) / "release"
POSTLINK: Path = Path(os.environ.get("POSTLINK", RELEASE / "postlink"))
DEMO: Path = REPOSITORY / "examples/demo"
MODULES: list[str] = ["codec", "filter", "render", "viewer"]
SYMCACHE: Path = LAB / "symcache/release/symcache-driver"
DUMP_SYMS: Path = LAB / "dump_syms/bin/dump_syms"

LARGE: dict[str, Path] = {
    "python312": WORKLOADS / "python/python312.dll",
    "libcrypto": WORKLOADS / "openssl/Library/bin/libcrypto-4-x64.dll",
    "rustc_driver": WORKLOADS / "rust/Library/bin/rustc_driver-029f9378fe20754b.dll",
}
# A separate debug file with 430 MB of C++ DWARF, and no binary.
ALPAQA: Path = LAB / "series/alpaqa/3/_alpaqa_d.cpython-311-x86_64-linux-gnu.so.debug"

Command = list[Any]


def output(command: Command, stdin: str = "") -> str:
    """Exit code 1 is an answer: some address is padding, or a rule fails."""
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode not in (0, 1) or not done.stdout and done.returncode:
        raise RuntimeError(f"{command}: {done.stderr}")
    return done.stdout


def libc() -> Path:
    return Path(output(["gcc", "-print-file-name=libc.so.6"]).strip()).resolve()


def symbol_file(binary: Path) -> Path:
    """The PDB or debug file that the peers read."""
    if binary.suffix == ".dll":
        return binary.with_suffix(".pdb")
    if binary.suffix == ".debug":
        return binary
    build_id = output(["llvm-readelf-19", "--notes", binary]).split("Build ID: ")[1].split()[0]
    return Path(f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug")


def code_ranges(binary: Path) -> list[range]:
    with binary.open("rb") as file:
        is_pe = file.read(2) == b"MZ"
    if is_pe:
        code = [section for section in pefile.PE(binary, fast_load=True).sections if section.IMAGE_SCN_MEM_EXECUTE]
        return [range(section.VirtualAddress, section.VirtualAddress + section.Misc_VirtualSize) for section in code]
    # In a debug file the code sections have no bytes, but keep their flags.
    rows = [row.partition("]")[2].split() for row in output(["llvm-readelf-19", "-SW", binary]).splitlines()]
    rows = [row for row in rows if "AX" in row]
    return [range(int(row[2], 16), int(row[2], 16) + int(row[4], 16)) for row in rows]


def addresses(binary: Path, count: int) -> list[int]:
    """Seeded, and spread evenly over the code, padding included."""
    ranges, generator = code_ranges(binary), random.Random(1)
    return [generator.choice(code) for code in generator.choices(ranges, [len(code) for code in ranges], k=count)]


def as_lines(rvas: list[int]) -> str:
    return "".join(f"{rva:#x}\n" for rva in rvas)


def crowd(maps: Path, store: Path, builds: int) -> None:
    """Archives maps of further builds of the demo's modules: with the demo itself, so many builds."""
    maps.mkdir()
    for number in range(builds - len(MODULES)):
        name = MODULES[number % len(MODULES)]
        text = (DEMO / f"bin/{name}.map").read_text().replace("6955b900", f"{0x50000000 + number:08x}")
        (maps / f"{name}.{number}.map").write_text(text)
    subprocess.run([POSTLINK, "archive", "-q", "--store", store, maps], stdout=subprocess.DEVNULL, check=True)
