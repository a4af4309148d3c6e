import asyncio
from collections import OrderedDict
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class Expiring(Generic[K, V]):
    """Values in memory, each dropped when its time is up or when the least recently used must
    make room. They go on a timer and not at the next look, since they may be private."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._entries: OrderedDict[K, tuple[V, int, asyncio.TimerHandle]] = OrderedDict()

    def get(self, key: K) -> V | None:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: K, value: V, ttl_s: float, size: int = 1) -> None:
        self.pop(key)
        self._entries[key] = (
            value,
            size,
            asyncio.get_running_loop().call_later(ttl_s, self.pop, key),
        )
        self._room -= size
        while self._room < 0:
            self.pop(next(iter(self._entries)))

    def pop(self, key: K) -> V | None:
        if key not in self._entries:
            return None
        value, size, expiry = self._entries.pop(key)
        expiry.cancel()
        self._room += size
        return value
