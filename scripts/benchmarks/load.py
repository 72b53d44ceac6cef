"""An HTTP client that costs far less than the server it loads: prepared bytes on kept-alive connections."""

import asyncio
import re
import time
from collections.abc import Sequence

import uvloop

JSON = "Content-Type: application/json"
TEXT = "Content-Type: text/plain"
REMOTE_WRITE = "Content-Type: application/x-protobuf\r\nContent-Encoding: snappy"
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def request(network: str, route: str, body: bytes, headers: str = JSON) -> bytes:
    return post(f"/v1/networks/{network}/{route}", body, headers)


def post(path: str, body: bytes, headers: str) -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{headers}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def send(port: int, connections: Sequence[Sequence[bytes]]) -> tuple[float, list[float]]:
    """Send each list of requests in order on a connection of its own. Returns the time, and each latency."""
    latencies: list[float] = []

    async def converse(requests: Sequence[bytes]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 22)
        for each in requests:
            sent = time.perf_counter()
            writer.write(each)
            head = await reader.readuntil(b"\r\n\r\n")
            length = _LENGTH.search(head)
            body = await reader.readexactly(int(length[1])) if length else b""
            latencies.append(time.perf_counter() - sent)
            if not head.startswith(b"HTTP/1.1 2"):
                raise RuntimeError(f"{head.splitlines()[0].decode()}: {body.decode()}")
        writer.close()

    async def converse_all() -> None:
        await asyncio.gather(*map(converse, connections))

    started = time.perf_counter()
    uvloop.run(converse_all())
    return time.perf_counter() - started, latencies
