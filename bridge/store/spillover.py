import asyncio

from bridge.store.base import StoreError
from bridge.store.sealed import Sealed

Name = tuple[str, str]


class Spillover:
    """Keeps in memory what can't be written, so that a full disk doesn't stop calls.

    No other process sees those values, so this is only for a bridge that runs alone.
    """

    def __init__(self, store: Sealed) -> None:
        self._store = store
        self._spilt: dict[Name, tuple[bytes, asyncio.TimerHandle]] = {}

    async def put(self, space: str, key: str, value: bytes, ttl_s: float) -> None:
        try:
            await self._store.put(space, key, value, ttl_s)
        except StoreError:
            self._forget((space, key))
            expiry = asyncio.get_running_loop().call_later(ttl_s, self._forget, (space, key))
            self._spilt[space, key] = value, expiry
        else:
            self._forget((space, key))

    async def get(self, space: str, key: str) -> bytes | None:
        spilt = self._spilt.get((space, key))
        return spilt[0] if spilt else await self._store.get(space, key)

    async def take(self, space: str, key: str) -> bytes | None:
        return self._forget((space, key)) or await self._store.take(space, key)

    def _forget(self, name: Name) -> bytes | None:
        if (spilt := self._spilt.pop(name, None)) is None:
            return None
        value, expiry = spilt
        expiry.cancel()
        return value
