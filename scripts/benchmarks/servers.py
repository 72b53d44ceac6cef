"""Servers under test, each a process of its own on loopback."""

import ctypes
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from benchmarks import traffic
from linklens.ingest.table import Table

LINKLENS = [sys.executable, "-m", "linklens"]


class Server:
    def __init__(self, command: list[str], listen: str = "--port={}", ready: str = "/readyz") -> None:
        self._ready = ready
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=600, headers={"content-type": "application/json"})
        self._command = [*command, listen.format(self.port)]

    def start(self) -> None:
        self.process = subprocess.Popen(
            self._command, stderr=subprocess.DEVNULL, cwd=Path(__file__).parents[1]
        )
        while self.process.poll() is None:
            with suppress(httpx.TransportError):
                if self.http.get(self._ready).is_success:
                    return
            time.sleep(0.005)
        raise RuntimeError(f"{' '.join(self._command)} exited")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def call(self, method: str, path: str, **options: object) -> httpx.Response:
        return self.http.request(method, path, **options).raise_for_status()

    def fill(self, network: str, table: Table, windows: int, **settings: object) -> None:
        self.call("PUT", f"/v1/networks/{network}", json=settings)
        size = max(1, min(traffic.WEEK, 500_000 // len(table.links) // (1 + len(table.signals))))
        for start in range(0, windows, size):
            body = traffic.batch_body(table, start, min(windows, start + size))
            self.call("POST", f"/v1/networks/{network}/windows", content=body)

    def cpu_seconds(self) -> float:
        """Of all its threads, in the kernel too."""
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def peak_memory(self) -> int:
        return memory(self.process.pid)

    def memory(self) -> int:
        return memory(self.process.pid, "VmRSS")


def memory(process: int | str = "self", which: str = "VmHWM") -> int:
    """By default the peak."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process}/status").read_text().splitlines())
    return int(status[which].split()[0]) * 1024


@contextmanager
def running(command: list[str], **options: str) -> Iterator[Server]:
    server = Server(command, **options)
    server.start()
    try:
        yield server
    finally:
        server.stop()


@contextmanager
def service(copy_of: Path | None = None) -> Iterator[Server]:
    """`linklens serve` on a SQLite file of its own. TMPDIR chooses the disk."""
    with tempfile.TemporaryDirectory() as folder:
        if copy_of:
            shutil.copy(copy_of, f"{folder}/linklens.db")
        with running([*LINKLENS, "serve", "--database", f"sqlite:///{folder}/linklens.db"]) as server:
            yield server


@contextmanager
def prometheus() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        flags = (
            "--config.file=/dev/null",
            f"--storage.tsdb.path={folder}",
            "--web.enable-remote-write-receiver",
        )
        listen = "--web.listen-address=127.0.0.1:{}"
        with running(["prometheus", *flags], listen=listen, ready="/-/ready") as server:
            yield server


@contextmanager
def victoria_metrics() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["victoria-metrics", f"-storageDataPath={folder}", "-retentionPeriod=50y"]
        with running(command, listen="-httpListenAddr=127.0.0.1:{}", ready="/health") as server:
            yield server
