"""One voice's process, as its parent sees it."""

import asyncio
import contextlib
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from pathlib import Path

import structlog

from bridge.engines.base import EngineError, Urgency
from bridge.engines.piper.wire import REPLY, Order
from bridge.engines.turns import Seats
from bridge.tasks import Tasks

log = structlog.get_logger()

HUNG_S = 60
RESTART_S = 1

# Enough to run Python and reach the hub, by prefix. No key or token is among them.
INHERITED = (
    *("HOME", "TMPDIR", "XDG_CACHE_HOME", "LANG", "LC_", "LD_LIBRARY_PATH", "PYTHONHOME"),
    *("HF_HOME", "HF_ENDPOINT", "HF_HUB_", "HF_XET_", "SSL_CERT_"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
)


class Child:
    """Loading and orders run in tasks of their own, so a listener who leaves breaks neither."""

    def __init__(self, voice: str) -> None:
        self._voice = voice
        self._seats = Seats(1)
        self._tasks = Tasks()
        self._loading: asyncio.Future[Process | EngineError] | None = None
        self._order: asyncio.Task[bytes | EngineError] | None = None

    async def load(self, *, progress: bool = False) -> Process:
        outcome = await asyncio.shield(self._loading or self._start(progress))
        if isinstance(outcome, EngineError):
            raise outcome
        return outcome

    @contextlib.asynccontextmanager
    async def turn(self, urgency: Urgency) -> AsyncIterator[Process]:
        async with self._seats.take(urgency):
            if self._order and not self._order.done():  # abandoned, but its reply is still to come
                await asyncio.wait([self._order])
            yield await self.load()

    async def say(self, process: Process, order: Order) -> bytes:
        self._order = self._tasks.spawn(ask(process, order))
        outcome = await asyncio.shield(self._order)
        if isinstance(outcome, EngineError):
            raise outcome
        return outcome

    async def aclose(self) -> None:
        await self._tasks.aclose()

    def _start(self, progress: bool) -> asyncio.Future[Process | EngineError]:
        loading = self._loading = asyncio.get_running_loop().create_future()
        self._tasks.spawn(self._live(loading, progress))
        return loading

    async def _live(self, loading: asyncio.Future[Process | EngineError], progress: bool) -> None:
        failure = EngineError("Piper has been shut down")
        try:
            async with running(self._voice, progress) as process:
                await read_reply(process)
                loading.set_result(process)
                status = await process.wait()
        except EngineError as error:
            failure = error
            return
        finally:
            self._loading = None
            if not loading.done():
                loading.set_result(failure)
        # A fallback voice is of use only if it is already loaded when it is needed.
        log.error("Piper's process died, and will be restarted", voice=self._voice, status=status)
        await asyncio.sleep(RESTART_S)
        if self._loading is None:
            self._start(progress=False)


@contextlib.asynccontextmanager
async def running(voice: str, progress: bool) -> AsyncIterator[Process]:
    env = {name: value for name, value in os.environ.items() if name.upper().startswith(INHERITED)}
    env |= {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    command = sys.executable, "-P", str(Path(__file__).with_name("launch.py")), voice
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=None if progress else DEVNULL, env=env
        )
    except OSError as error:
        raise EngineError(f"Can't start Piper's process: {error}") from None
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()
        await kill(process)


async def ask(process: Process, order: Order) -> bytes | EngineError:
    assert process.stdin
    if process.stdin.is_closing():
        return EngineError("Piper's process died")
    process.stdin.write(order.encode())
    try:
        async with asyncio.timeout(HUNG_S):
            return await read_reply(process)
    except EngineError as error:
        return error
    except TimeoutError:
        await kill(process)
        return EngineError(f"Piper's process gave no answer in {HUNG_S} s")


async def read_reply(process: Process) -> bytes:
    assert process.stdout
    try:
        worked, size = REPLY.unpack(await process.stdout.readexactly(REPLY.size))
        body = await process.stdout.readexactly(size)
    except (asyncio.IncompleteReadError, ConnectionError):
        raise EngineError(f"Piper's process died with status {await process.wait()}") from None
    if not worked:
        raise EngineError(body.decode())
    return body


async def kill(process: Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    await process.wait()
