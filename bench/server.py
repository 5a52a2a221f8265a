"""The rate and the memory of `postlink serve` over 10,000 builds, under wrk on the loopback address."""

import json
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from inputs import DEMO, LARGE, MODULES, POSTLINK, addresses, crowd, output

BUILDS: int = 10_000
CONNECTIONS: int = 16
# The default, and enough builds of a large module to overfill it.
CACHE_MIB: int = 256
LARGE_BUILDS: int = 70
LARGE_MODULE: Path = LARGE["rustc_driver"]
EVENT: str = (DEMO / "crashes/event.txt").read_text()


def event_in_build(number: int) -> bytes:
    """The demo's crash, moved into one of the builds that `crowd` made."""
    module = MODULES[number % len(MODULES)] + (".exe" if MODULES[number % len(MODULES)] == "viewer" else ".dll")
    text = EVENT.replace("filter.dll", module).replace("6955b900", f"{0x50000000 + number:08x}")
    return text.replace("00001060", "00001004").encode()


def archive_large_builds(work: Path, store: Path) -> None:
    """They differ in their timestamps."""
    binary = Path(shutil.copy(LARGE_MODULE, work))
    binary.with_suffix(".pdb").symlink_to(LARGE_MODULE.with_suffix(".pdb"))
    for number in range(LARGE_BUILDS):
        with binary.open("r+b") as file:
            file.seek(0x3C)
            file.seek(int.from_bytes(file.read(4), "little") + 8)
            file.write((0x50000000 + number).to_bytes(4, "little"))
        output([POSTLINK, "archive", "--store", store, binary])


def event_in_large_build(number: int, rva: int) -> bytes:
    text = EVENT.replace("filter.dll", LARGE_MODULE.name).replace("6955b900", f"{0x50000000 + number:08x}")
    return text.replace("00001060", f"{rva:08x}").encode()


def mixed_requests(generator: random.Random) -> list[bytes]:
    """Texts of known and unknown builds, whole and damaged dumps, noise, large modules, and pages."""
    dump = (DEMO / "crashes/viewer.dmp").read_bytes()
    bodies = [event_in_build(generator.randrange(BUILDS * 5 // 4)) for _ in range(2000)]
    for _ in range(300):
        damaged = bytearray(dump)
        for _ in range(20):
            damaged[generator.randrange(len(dump))] = generator.randrange(256)
        noise = generator.randbytes(generator.randrange(1, 400_000))
        bodies += [dump, bytes(damaged), dump[: generator.randrange(1, len(dump))], noise]
    bodies += [event_in_large_build(generator.randrange(LARGE_BUILDS), rva) for rva in addresses(LARGE_MODULE, 600)]
    bodies += [b"filter.dll+0x1060", b"GET /builds", b"GET /api/v1/builds?page=7", b"GET /releases"] * 5
    generator.shuffle(bodies)
    return bodies


def load(url: str, folder: Path, bodies: list[bytes], seconds: int) -> tuple[dict[int, int], float]:
    """The count of answers with each status, and the seconds that they took."""
    folder.mkdir()
    for number, body in enumerate(bodies):
        (folder / str(number)).write_bytes(body)
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout=60s", "-s", Path(__file__).with_suffix(".lua")]
    printed = output(["wrk", *options, url, "--", folder, str(len(bodies))])
    statuses = {int(status): int(count) for status, count in re.findall(r"^status\t(\d+)\t(\d+)", printed, re.M)}
    return statuses, float(re.findall(r"^seconds\t(.*)", printed, re.M)[0])


def rate_of_commands(store: Path, texts: list[bytes]) -> float:
    """With as many at once as keep both processors busy."""

    def resolve(text: bytes) -> None:
        command = [str(POSTLINK), "resolve", "--format=json", f"--store={store}"]
        subprocess.run(command, input=text, stdout=subprocess.DEVNULL, check=True)

    started = time.perf_counter()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(resolve, texts))
    return len(texts) / (time.perf_counter() - started)


def require_resolved(url: str, texts: list[bytes]) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for text in texts:
        with opener.open(f"{url}/api/v1/resolve", text) as answer:
            if json.load(answer)["results"][0]["status"] != "resolved":
                raise RuntimeError(f"not resolved: {text!r}")


def measure(work: Path, store: Path, url: str, process: int, minutes: float) -> None:
    generator = random.Random(1)
    print("| crash texts | the server | a command for each | ratio |\n|---|---|---|---|")
    for builds in 100, BUILDS - len(MODULES):
        texts = [event_in_build(number) for number in generator.sample(range(BUILDS - len(MODULES)), builds)]
        require_resolved(url, texts[:100])
        statuses, seconds = load(url, work / f"texts{builds}", texts, 20)
        if list(statuses) != [200]:
            raise RuntimeError(f"the server answered {statuses}")
        ours, commands = statuses[200] / seconds, rate_of_commands(store, (texts * 20)[:2000])
        print(f"| of {builds:,} builds | {ours:,.0f}/s | {commands:,.0f}/s | {ours / commands:.1f}x |", flush=True)

    statuses, _ = load(url, work / "mixed", mixed_requests(generator), round(minutes * 60))
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) * 1024 / 1e6
    counts = ", ".join(f"{count:,} with {status}" for status, count in sorted(statuses.items()))
    print("\n| mixed load | answers | cache | peak memory |\n|---|---|---|---|")
    print(f"| {minutes:g} minutes | {counts} | {CACHE_MIB} MiB | {peak:.0f} MB |")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        store = work / "store"
        crowd(work / "maps", store, BUILDS)
        output([POSTLINK, "archive", "--store", store, "--release=1.0", DEMO / "bin"])
        archive_large_builds(work, store)
        command = [str(POSTLINK), "serve", "--listen=127.0.0.1:0", f"--store={store}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                url = next(iter(server.stdout or [])).split()[-1]
                measure(work, store, url, server.pid, float(sys.argv[1]) if sys.argv[1:] else 5)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
