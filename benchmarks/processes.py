"""Child processes, each held to one core."""

import asyncio
import os
import shlex
import socket
import subprocess
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import psutil

ROOT = Path(__file__).parent.parent
# Read before `__main__` holds this process to the load's core.
LOAD_CORE, SERVER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
USER_SETTINGS = ("BRIDGE_", "KOVA_", "GEKO_", "TWILIO_", "REDIS_URL", "PORT")
START_S = 60
STOP_S = 10
COMMAND_S = 300


class BenchmarkError(Exception):
    """A measurement could not be taken."""


@dataclass
class Process:
    popen: subprocess.Popen
    log: Path
    wrapped: bool

    def tree(self) -> list[psutil.Process]:
        """The program and its descendants, without a profiler that wraps it."""
        if self.popen.poll() is not None:
            raise BenchmarkError(f"{shlex.join(self.popen.args)} ended:\n{self.last_words()}")
        root = psutil.Process(self.popen.pid)
        return [root][self.wrapped :] + root.children(recursive=True)

    def cpu_s(self) -> float:
        return sum(sum(each.cpu_times()[:4]) for each in self.tree())

    def rss_bytes(self) -> int:
        return sum(each.memory_info().rss for each in self.tree())

    def last_words(self) -> str:
        return self.log.read_text(errors="replace")[-2000:]

    async def until_answering(self, http: aiohttp.ClientSession, url: str) -> None:
        deadline = time.monotonic() + START_S
        while self.popen.poll() is None and time.monotonic() < deadline:
            with suppress(aiohttp.ClientConnectionError):
                async with http.get(url) as response:
                    if response.ok:
                        return
            await asyncio.sleep(0.005)
        raise BenchmarkError(f"{shlex.join(self.popen.args)} did not start:\n{self.last_words()}")

    async def until_idle(self) -> None:
        """Let work that follows start-up finish, such as loading the fallback voice."""
        deadline = time.monotonic() + START_S
        quiet = 0
        while quiet < 3 and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
            running = any(each.status() != psutil.STATUS_SLEEPING for each in self.tree())
            quiet = 0 if running else quiet + 1


def command_on(core: int, command: Sequence[object]) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    """The user's own keys and settings never reach a benchmark."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(USER_SETTINGS)}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would time the compiler
    return kept | {"PYTHONPATH": str(ROOT)} | dict(settings)


@asynccontextmanager
async def spawn(
    command: Sequence[str], folder: Path, settings: Mapping[str, str], wrap: str = ""
) -> AsyncIterator[Process]:
    log = folder / f"{time.monotonic_ns()}.log"
    with log.open("wb") as output:
        popen = subprocess.Popen(
            [*shlex.split(wrap), *command],
            cwd=folder,
            env=environment(settings),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    process = Process(popen, log, bool(wrap))
    try:
        yield process
    finally:
        if popen.poll() is None:
            tree = process.tree()
            if tree:
                tree[0].terminate()  # a profiler writes its report once the program has ended
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(popen.wait, STOP_S)
            for each in tree:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            popen.kill()
            popen.wait()


async def run(command: Sequence[str], folder: Path, settings: Mapping[str, str]) -> float:
    """Run a command to its end, and return how long it took."""
    began = time.monotonic()
    async with spawn(command, folder, settings) as process:
        if await asyncio.wait_for(asyncio.to_thread(process.popen.wait), COMMAND_S):
            raise BenchmarkError(f"{shlex.join(command)} failed:\n{process.last_words()}")
    return time.monotonic() - began


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
