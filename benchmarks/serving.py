"""The server under load. Run as a module, this is the baseline: an empty Flask route."""

import asyncio
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice, takewhile
from pathlib import Path

from flask import Flask

from benchmarks import registries
from benchmarks.measuring import Command, megabytes, registry, row
from registry.web.listening import listen

Tally = Counter[str]
_LENGTH = re.compile(rb"Content-Length: (\d+)")
_COMMIT = re.compile(rb"X-Registry-Commit: (\w+)")
_NAMED = re.compile(rb'(?:Commit: |<code title="|"commit": ")([0-9a-f]{40})')


def run_pages(folder: Path) -> None:
    pages = registries.run_pages(folder, 1000)
    empty = [sys.executable, "-m", __name__]
    with _started(registry(folder, "serve", "--port", "0")) as ours, _started(empty) as theirs:
        first, rates = _rate(ours[0], pages), []
        for _ in range(5):
            rates.append([_rate(port, pages * 4) for port, _ in (ours, theirs)])
    own, baseline = (sorted(column)[2] for column in zip(*rates, strict=True))
    row("Run pages, over 1,000 runs", own, "an empty Flask route", baseline, "/s")
    row("The first view of each", first, "an empty Flask route", baseline, "/s")


def soak(seed: Path, folder: Path, duration: int = 60) -> None:
    """64 connections read while a commit lands every two seconds."""
    pages = [
        page + ending for page in registries.run_pages(folder, 1000) for ending in ("", ".json")
    ]
    tip = start = registries.git(folder, "rev-parse", "main")
    new, memory = registries.slower_runs(seed), []
    try:
        with _started(registry(folder, "serve", "--port", "0")) as (port, process):
            end = time.monotonic() + duration
            asked = takewhile(lambda _: time.monotonic() < end, cycle(pages))
            with ThreadPoolExecutor() as pool:
                reading = pool.submit(asyncio.run, _read(port, asked, 64, check=True))
                while not reading.done():
                    tip = registries.commit(folder, "main", islice(new, 3), tip)
                    time.sleep(2)
                    memory.append(megabytes(process))
    finally:
        registries.git(folder, "update-ref", "refs/heads/main", start)
        registries.git(folder, "update-ref", "-d", "refs/registry/served")
    tally, third = reading.result(), len(memory) // 3
    late, early = max(memory[-third:]), max(memory[third:-third])
    row("Server memory, late in the soak", late, "in its middle", early, "MB")
    commits = sum(len(name) == 40 for name in tally)
    print(
        f"\nThe soak: {tally['replies']:,} replies from {commits} commits; "
        f"{tally['failed']} failed, and {tally['mixed']} mixed two commits."
    )


@contextmanager
def _started(command: Command) -> Iterator[tuple[int, int]]:
    """Its port and its process."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            yield int(server.stdout.readline().rpartition(b":")[2]), server.pid
        finally:
            server.terminate()


def _rate(port: int, pages: list[str]) -> float:
    began = time.perf_counter()
    tally = asyncio.run(_read(port, pages, 8))
    assert not tally["failed"]
    return len(pages) / (time.perf_counter() - began)


async def _read(port: int, pages: Iterable[str], connections: int, check: bool = False) -> Tally:
    tally, shared = Tally(), iter(pages)

    async def connection() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for page in shared:
            writer.write(f"GET {page} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(_LENGTH.findall(head)[0]))
            tally.update(replies=1, failed=not head.startswith(b"HTTP/1.1 200"))
            if check:
                commits = _COMMIT.findall(head)
                tally.update(map(bytes.decode, commits))
                tally["mixed"] += set(_NAMED.findall(body)) != set(commits)
        writer.close()

    await asyncio.gather(*(connection() for _ in range(connections)))
    return tally


if __name__ == "__main__":
    app = Flask(__name__)
    app.add_url_rule("/sha256/<name>", "empty", lambda name: "")
    url, run = listen(app, "127.0.0.1", 0, 1 << 20)
    print(url, flush=True)
    run()
