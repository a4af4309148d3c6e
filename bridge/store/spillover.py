from bridge.expiring import Expiring
from bridge.store.base import StoreError
from bridge.store.sealed import Sealed

MOST_VALUES = 100_000


class Spillover:
    """Keeps in memory what can't be written, so that a full disk doesn't stop calls.

    No other process sees those values, so this is only for a bridge that runs alone.
    """

    def __init__(self, store: Sealed) -> None:
        self._store = store
        self._spilt = Expiring[tuple[str, str], bytes](MOST_VALUES)

    async def put(self, space: str, key: str, value: bytes, ttl_s: float) -> None:
        try:
            await self._store.put(space, key, value, ttl_s)
        except StoreError:
            self._spilt.put((space, key), value, ttl_s)
        else:
            self._spilt.pop((space, key))

    async def get(self, space: str, key: str) -> bytes | None:
        return self._spilt.get((space, key)) or await self._store.get(space, key)

    async def take(self, space: str, key: str) -> bytes | None:
        return self._spilt.pop((space, key)) or await self._store.take(space, key)
