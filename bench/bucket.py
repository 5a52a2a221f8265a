"""The requests and the time for one crash among 10,000 builds, in the S3 server that bench/run.sh starts."""

import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from inputs import DEMO, POSTLINK, crowd

ENDPOINT: str = os.environ["LAB_S3_ENDPOINT"]
SECRET: str = os.environ["LAB_S3_SECRET"]


class Relay:
    """Stands before the server, and counts the requests."""

    def __init__(self) -> None:
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.requests: list[bytes] = []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self) -> None:
        while True:
            client, _ = self.listener.accept()
            server = socket.create_connection(("127.0.0.1", int(ENDPOINT.rsplit(":", 1)[1])))
            for ends in (client, server), (server, client):
                threading.Thread(target=self.pass_on, args=ends, daemon=True).start()

    def pass_on(self, source: socket.socket, sink: socket.socket) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            while data := source.recv(1 << 16):
                if (line := data.split(b"\r", 1)[0]).endswith(b" HTTP/1.1"):
                    self.requests.append(line)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
        except ConnectionError:
            pass


def fill(work: Path, builds: int) -> str:
    """Archives the demo, and maps of further builds of its modules. Returns the store's URL."""
    maps, store = work / f"maps{builds}", work / f"store{builds}"
    crowd(maps, store, builds)
    keys = {path: path.relative_to(work) for path in store.rglob("*") if path.is_file()}
    uploads = "".join(f'upload-file = "{path}"\nurl = "{ENDPOINT}/symbols/{key}"\n' for path, key in keys.items())
    signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "-u", f"tests:{SECRET}"]
    options = ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--noproxy", "*", "--parallel", "--parallel-max", "8"]
    curl = ["curl", "-q", "--no-progress-meter", "--fail", "--fail-early", "--retry", "5"]
    subprocess.run([*curl, *signing, *options, "-K-"], input=uploads.encode(), check=True)
    url = f"s3://symbols/{store.name}"
    seconds(["archive", "bin", "--release", "1.0"], url, ENDPOINT, work / "cache", 0)
    return url


def seconds(arguments: list[str], store: str, endpoint: str, cache: Path, exit_code: int) -> float:
    variables = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_METADATA_ENDPOINT": endpoint,
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": "tests",
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }
    command = [str(POSTLINK), *arguments, "--store", store, "--cache", str(cache)]
    start = time.perf_counter()
    done = subprocess.run(command, env=variables, cwd=DEMO, capture_output=True, check=False)
    if done.returncode != exit_code:
        raise RuntimeError(f"{command}: {done}")
    return time.perf_counter() - start


def measure(arguments: list[str], store: str, cache: Path, exit_code: int, rounds: int) -> list[str]:
    """The requests and the median time, cold and then cached."""
    cells = []
    relay = Relay()
    for is_cold in True, False:
        times = []
        for endpoint in [relay.url] + [ENDPOINT] * rounds:
            if is_cold:
                shutil.rmtree(cache, ignore_errors=True)
            times.append(seconds(arguments, store, endpoint, cache, exit_code))
        cells += [f"{len(relay.requests):,}", f"{statistics.median(times[1:]) * 1000:,.0f} ms"]
        relay.requests.clear()
    return cells


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        unknown = work / "unknown.txt"
        unknown.write_text((DEMO / "crashes/event.txt").read_text().replace("6955b900", "12345678"))
        jobs = [
            ("An event log's crash", ["resolve", "crashes/event.txt"], 0, 9),
            ("A minidump with four modules", ["resolve", "crashes/viewer.dmp"], 0, 9),
            ("A crash of a build that is not there", ["resolve", str(unknown)], 1, 9),
            ("A module, an offset and `--release`", ["resolve", "--release", "1.0", "filter.dll+0x1060"], 0, 1),
            ("`store list`", ["store", "list"], 0, 1),
        ]
        print("| job | builds | requests, cold | time | requests, cached | time |\n|---|---|---|---|---|---|")
        stores = {builds: fill(work, builds) for builds in (100, 10_000)}
        for title, arguments, exit_code, rounds in jobs:
            for builds, store in stores.items():
                cells = measure(arguments, store, work / "cache", exit_code, rounds)
                print("|", " | ".join([title, f"{builds:,}", *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
