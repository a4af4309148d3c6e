import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager

import structlog

from bridge.engines.base import EngineError, Event, KeyStatus, Request, Sent
from bridge.engines.kova import wire
from bridge.engines.kova.client import Client
from bridge.engines.kova.socket import Socket
from bridge.engines.kova.throughput import Throughput
from bridge.tasks import Signal, Tasks, backoff, now

log = structlog.get_logger()

SLOTS = 9
BENCH_S = 10.0
FULL_S = 1.0
STEADY_S = 10.0  # with no reconnection for this long, the backoff starts over


class Key:
    """One API key and its budget: sockets plus HTTP requests never exceed the slots allowed."""

    def __init__(self, client: Client, throughput: Throughput, on_room: Callable[[], None]) -> None:
        self.label = client.label
        self.fingerprint = client.fingerprint
        self.allowed = SLOTS
        self.held = 0
        self.problem: str | None = None
        self.connected_once = asyncio.Event()
        self._client = client
        self._throughput = throughput
        self._on_room = on_room
        self._sockets: list[Socket] = []
        self._requests = 0
        self._set_apart = 0
        self._benched_until = self._full_until = self._sockets_full_until = 0.0
        self._changed = Signal()
        self._tasks = Tasks()

    @property
    def benched(self) -> bool:
        return now() < self._benched_until

    def allow(self, slots: int) -> None:
        """Change this process's share. Sockets over it finish their sentences first."""
        if slots != self.allowed:
            self.allowed = slots
            self._announce()

    def status(self) -> KeyStatus:
        in_use = self._requests + sum(socket.load > 0 for socket in self._sockets)
        return KeyStatus(self.label, self.problem, self.allowed, in_use)

    def sockets_with_room(self) -> Iterator[Socket]:
        # While Kova refuses open sockets a slot, only one that is generating is sure to have one.
        fewest = now() < self._sockets_full_until
        most = self._throughput.contexts_per_socket
        return (each for each in self._sockets if not each.retired and fewest <= each.load < most)

    def needs_http(self) -> bool:
        """Whether a sentence should take a free slot for itself, there being no socket."""
        return (
            self.held < self.allowed
            and all(socket.retired for socket in self._sockets)
            and now() >= max(self._benched_until, self._full_until)
        )

    async def stream(self, request: Request) -> AsyncGenerator[Event, None]:
        with self._request_slot():
            yield Sent()
            async with aclosing(self._client.stream(request)) as events:
                async for event in events:
                    yield event

    async def speakers(self) -> list[str]:
        """Read the catalog. That takes a slot like any request, so a socket makes way."""
        self._set_apart += 1
        try:
            self._changed.notify()
            while self.held >= self.allowed:
                await self._changed.wait()
            with self._request_slot():
                return await self._client.speakers()
        finally:
            self._set_apart -= 1
            self._changed.notify()

    def note(self, error: Exception) -> None:
        """Act on what a failure says about the key."""
        if isinstance(error, wire.KeyRejected | wire.OutOfCredit):
            if self.problem is None:
                log.error("a Kova key is benched", key=self.label, cause=str(error))
            self.problem = str(error)
            self._benched_until = now() + BENCH_S
            for socket in self._sockets:
                socket.retire()
            self._announce_after(BENCH_S)
        elif isinstance(error, wire.Full):
            self._full_until = now() + FULL_S
            if isinstance(error, wire.SocketFull):
                self._sockets_full_until = self._full_until
            self._announce_after(FULL_S)

    async def keep_connected(self) -> None:
        """Keep a socket open in every slot, until cancelled."""
        waits, tried_at = backoff(), -STEADY_S
        try:
            while True:
                await self._until_short_of_sockets()
                if now() - tried_at > STEADY_S:
                    waits = backoff()
                # One goes first, so that an outage costs one handshake and one slot at a time.
                if await self._connect():
                    await asyncio.gather(*(self._connect() for _ in range(SLOTS - 1)))
                self.connected_once.set()
                tried_at = now()
                await asyncio.sleep(next(waits))
        finally:
            await self._tasks.aclose()

    async def _until_short_of_sockets(self) -> None:
        while True:
            working = sorted(
                (each for each in self._sockets if not each.retired), key=lambda each: -each.load
            )
            for socket in working[max(0, self.allowed - self._set_apart) :]:
                socket.retire()
            if self._may_connect():
                return
            await self._changed.wait()

    def _may_connect(self) -> bool:
        return self.held + self._set_apart < self.allowed and not self.benched

    async def _connect(self) -> bool:
        if not self._may_connect():
            return False
        self.held += 1
        try:
            connection = await self._client.connect()
        except EngineError as error:
            log.warning("can't open a socket to Kova", key=self.label, cause=str(error))
            self.note(error)
            self._release()
            return False
        socket = Socket(connection, self._throughput, self._on_room)
        self._sockets.append(socket)
        self._tasks.spawn(self._carry(socket))
        self._on_room()
        return True

    async def _carry(self, socket: Socket) -> None:
        try:
            await socket.run()
        except EngineError as error:
            log.info("lost a socket to Kova", key=self.label, cause=str(error))
            self.note(error)
        finally:
            self._sockets.remove(socket)
            self._release()

    @contextmanager
    def _request_slot(self) -> Iterator[None]:
        self.held += 1
        self._requests += 1
        try:
            yield
        finally:
            self._requests -= 1
            self._release()

    def _release(self) -> None:
        self.held -= 1
        self._announce()

    def _announce(self) -> None:
        self._changed.notify()
        self._on_room()

    def _announce_after(self, wait_s: float) -> None:
        asyncio.get_running_loop().call_later(wait_s + 0.01, self._announce)
