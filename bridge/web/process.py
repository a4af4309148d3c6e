"""One serving process: its loop, its signals and its limits."""

import asyncio
import gc
import os
import resource
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import structlog
import uvloop

from bridge import limits
from bridge.settings import Settings
from bridge.web.server import Server, listen
from bridge.web.services import Services, open_services

log = structlog.get_logger()

OnReady = Callable[[Services, socket.socket], None]

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
AMPLE_FILES = 65_536
FILES_PER_CALL = 2  # the phone's socket, and an app's or a backend's


class Process:
    """A signal drains it, and a second ends it at once.

    A worker has a `lifeline`, a pipe whose closing drains it too. It leaves the counting of
    signals to its supervisor, since platforms signal the one, the other or both.
    """

    def __init__(
        self, settings: Settings, host: str, port: int, lifeline: int | None = None
    ) -> None:
        self._settings = settings
        self._address = host, port
        self._lifeline = lifeline
        self._server: Server | None = None
        self._stopping = False

    def run(self, on_ready: OnReady) -> None:
        with suppress(asyncio.CancelledError):  # it was stopped while starting
            uvloop.run(self._live(on_ready))

    async def _live(self, on_ready: OnReady) -> None:
        loop = asyncio.get_running_loop()
        self._serving = asyncio.create_task(self._serve(on_ready))
        for number in STOP_SIGNALS:
            loop.add_signal_handler(number, self._on_signal, number)
        if self._lifeline is not None:
            loop.add_reader(self._lifeline, self._stop)
        await self._serving

    async def _serve(self, on_ready: OnReady) -> None:
        async with open_services(self._settings) as services:
            self._server = Server(services)
            gc.freeze()  # what start-up made is never garbage, so collections need not walk it
            gc.set_threshold(20_000)  # calls leave no cycles, so only a growing heap is walked
            # Only now: a balancer tries elsewhere if it is refused, but not if it is kept waiting.
            with listen(*self._address, shared=self._lifeline is not None) as listener:
                on_ready(services, listener)
                await self._server.serve([listener])

    def _on_signal(self, number: int) -> None:
        if self._stopping and self._lifeline is None:
            os._exit(128 + number)
        self._stop()

    def _stop(self) -> None:
        if self._stopping:
            return
        self._stopping = True
        if self._lifeline is not None:
            asyncio.get_running_loop().remove_reader(self._lifeline)
        if self._server:
            self._server.drain()
        else:
            self._serving.cancel()


def raise_file_limit(max_calls: int) -> None:
    needed = FILES_PER_CALL * max_calls + limits.WAITING_SOCKETS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (AMPLE_FILES + needed, hard, needed):  # the first that the system allows
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
            if (soft := max(soft, wanted)) >= needed:
                return
    log.warning(
        "too few files may be open: raise `ulimit -n`, or lower BRIDGE_MAX_CALLS",
        limit=soft,
        needed=needed,
    )
