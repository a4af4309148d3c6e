import asyncio
import contextlib
from collections.abc import AsyncIterator

import structlog
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import RedisError

from bridge.store.channels import Channels
from bridge.tasks import Signal, backoff

log = structlog.get_logger()

PING_S = 1
SILENCE_S = 3


class Listener:
    """All of a process's subscriptions, on one connection to Redis that is kept alive.

    Each change is numbered and followed by a PING of its number, whose echo confirms it.
    """

    def __init__(self, pool: ConnectionPool) -> None:
        self._pool = pool
        self._channels = Channels()
        self._asked = self._confirmed = 0
        self.away = False
        self._changed = asyncio.Event()
        self._heard = Signal()

    @contextlib.asynccontextmanager
    async def subscribe(self, channel: str) -> AsyncIterator[AsyncIterator[bytes]]:
        try:
            with self._channels.join(channel) as inbox:
                await self._settle()
                yield inbox
        finally:
            await self._settle()

    async def run(self) -> None:
        for wait_s in backoff(0.1, 0.5):
            connection = self._pool.make_connection()  # type: ignore[no-untyped-call]
            try:
                async with asyncio.timeout(SILENCE_S):
                    await connection.connect()
                async with asyncio.TaskGroup() as group:
                    group.create_task(self._send(connection))
                    group.create_task(self._receive(connection))
            except* (RedisError, OSError):
                if not self.away:
                    log.error("Redis is away")
            finally:
                self.away = True
                self._heard.notify()
                await connection.disconnect(nowait=True)
            await asyncio.sleep(wait_s)

    async def _settle(self) -> None:
        """Wait until Redis knows of a change. In an outage, it is told on reconnecting."""
        self._asked = change = self._asked + 1
        self._changed.set()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(PING_S):
                while self._confirmed < change and not self.away:
                    await self._heard.wait()

    async def _send(self, connection: AbstractConnection) -> None:
        subscribed: set[str] = set()
        while True:
            self._changed.clear()
            wanted, change = self._channels.names, self._asked
            if added := wanted - subscribed:
                await connection.send_command("SUBSCRIBE", *added)
            if removed := subscribed - wanted:
                await connection.send_command("UNSUBSCRIBE", *removed)
            subscribed = wanted
            await connection.send_command("PING", change)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(PING_S):
                    await self._changed.wait()

    async def _receive(self, connection: AbstractConnection) -> None:
        while True:
            async with asyncio.timeout(SILENCE_S):
                reply = await connection.read_response()
            match reply:
                case [b"message", channel, message]:
                    self._channels.deliver(channel.decode(), message)
                case [b"pong", change] | (bytes() as change):  # the latter with no subscriptions
                    if self.away:
                        log.info("Redis is back")
                    self._confirmed, self.away = int(change), False
                    self._heard.notify()
