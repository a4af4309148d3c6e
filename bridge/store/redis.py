"""The store of many machines: Redis 6.2 or newer, or Valkey."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Self
from urllib.parse import quote, urlsplit

from redis.asyncio import ConnectionPool, Redis
from redis.exceptions import RedisError

from bridge.errors import SetupError
from bridge.store import scripts
from bridge.store.base import FORMAT_VERSION, StoreError, check_format
from bridge.store.listener import Listener
from bridge.tasks import Tasks

CONNECTIONS = 16
ANSWER_S = 1
QUEUE_S = 5
PREFIX = "bridge"


class RedisStore:
    """No command is retried, since a `take` or `swap` whose answer was lost may have happened."""

    def __init__(self, pool: ConnectionPool) -> None:
        self._pool = pool
        self._redis = Redis(connection_pool=pool)
        self._listener = Listener(pool)
        self._tasks = Tasks()
        self._connections = asyncio.Semaphore(CONNECTIONS)
        self._silences = 0

    @classmethod
    async def open(cls, url: str) -> Self:
        store = cls(make_pool(url))
        try:
            await store._check()
        except BaseException:
            await store.aclose()
            raise
        store._tasks.spawn(store._listener.run())
        return store

    @property
    def reachable(self) -> bool:
        return not self._listener.away

    async def get(self, space: str, key: str) -> bytes | None:
        value: bytes | None = await self._command("GET", value_key(space, key))
        return value

    async def put(self, space: str, key: str, value: bytes, ttl_s: float | None = None) -> None:
        await self.put_all(space, {key: value}, ttl_s)

    async def put_all(self, space: str, values: Mapping[str, bytes], ttl_s: float | None) -> None:
        if values:
            await self._script(scripts.PUT, space, [*values], ttl_ms(ttl_s), *values.values())

    async def take(self, space: str, key: str) -> bytes | None:
        value: bytes | None = await self._script(scripts.TAKE, space, [key])
        return value

    async def swap(
        self, space: str, key: str, old: bytes | None, new: bytes, ttl_s: float | None = None
    ) -> bool:
        expected = [] if old is None else [old]
        return bool(await self._script(scripts.SWAP, space, [key], new, ttl_ms(ttl_s), *expected))

    async def latest(self, space: str, count: int) -> list[bytes]:
        values: list[bytes] | None = None
        with self._failures():
            async with asyncio.timeout(QUEUE_S):
                while values is None:
                    values = await self._script(scripts.LATEST, space, [], count)
        return values

    async def publish(self, channel: str, message: bytes) -> bool:
        return bool(await self._command("PUBLISH", self._channel(channel), message))

    def subscribe(self, channel: str) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        return self._listener.subscribe(self._channel(channel))

    async def aclose(self) -> None:
        await self._tasks.aclose()
        with contextlib.suppress(RedisError, OSError):
            async with asyncio.timeout(ANSWER_S):
                await self._pool.disconnect()

    async def _check(self) -> None:
        try:
            await self._command("SET", f"{PREFIX}:format", FORMAT_VERSION, "NX")
            check_format(int(await self._command("GET", f"{PREFIX}:format")), "REDIS_URL's data")
            await self.take("start-up", "probe")  # fails on a server that is too old or restricted
        except StoreError as error:
            raise SetupError(f"can't use REDIS_URL: {error}") from None

    def _channel(self, name: str) -> str:
        # Unlike keys, channels are common to all the databases of a server.
        return f"{PREFIX}:{self._pool.connection_kwargs.get('db', 0)}:{name}"

    async def _script(
        self, source: str, space: str, names: list[str], *args: bytes | str | int
    ) -> Any:
        # Sending the source each time costs a kilobyte, and works on a server that has restarted.
        keys = [f"{PREFIX}:order:{space}", f"{PREFIX}:expiries:{space}"]
        keys += [value_key(space, name) for name in names]
        return await self._command("EVAL", source, len(keys), *keys, *args)

    async def _command(self, *args: bytes | str | int) -> Any:
        """A burst may queue for as long as Redis answers. Once it is silent, the queue fails."""
        silences = self._silences
        with self._failures():
            async with asyncio.timeout(QUEUE_S), self._connections:
                if self._silences != silences:
                    raise TimeoutError
                async with asyncio.timeout(ANSWER_S):
                    return await self._redis.execute_command(*args)  # type: ignore[no-untyped-call]

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            self._silences += 1
            raise StoreError("Redis did not answer in time") from None
        except (RedisError, OSError) as error:
            # A server that lacks a command quotes its arguments, which may be the password.
            raise StoreError(f"Redis: {str(error).partition(', with args')[0]}") from None


def make_pool(url: str) -> ConnectionPool:
    # The library's messages about a bad URL quote parts of it.
    with contextlib.suppress(ValueError, TypeError, RedisError):
        if urlsplit(url).netloc.count("@") == url.count("@"):
            pool = ConnectionPool.from_url(url, protocol=2, socket_timeout=None)
            pool.make_connection()  # type: ignore[no-untyped-call]  # rejects unknown options
            return pool
    raise SetupError(
        "REDIS_URL must look like redis://:password@host:6379/0, or rediss:// for TLS, with"
        " punctuation in the password percent-encoded and only options that redis-py knows"
    )


def value_key(space: str, key: str) -> str:
    return f"{PREFIX}:value:{quote(space)}:{key}"


def ttl_ms(ttl_s: float | None) -> int | str:
    return "" if ttl_s is None else round(ttl_s * 1000)
