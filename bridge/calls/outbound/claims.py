import asyncio
import time
from typing import Self

import msgspec
from msgspec import Struct

from bridge.calls.outbound.orders import MaybePlaced
from bridge.errors import InputError
from bridge.store.base import Store

CLAIM_S = 24 * 3600
DIALLING_S = 20  # longer than the carrier is waited for
POLL_S = 0.05


class Claim(Struct):
    fingerprint: str
    dialling_until: float = 0.0
    sid: str | None = None

    @classmethod
    def decode(cls, value: bytes) -> Self:
        return msgspec.json.decode(value, type=cls)


class Claims:
    """Which request has the right to dial for an idempotency key, and what came of it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def claim(self, key: str, fingerprint: str) -> str | None:
        """None if this request is to dial. Otherwise, the call that another one placed."""
        while True:
            mine = msgspec.json.encode(Claim(fingerprint, time.time() + DIALLING_S))
            if await self._store.swap("claims", key, None, mine, CLAIM_S):
                return None
            if value := await self._store.get("claims", key):
                other = Claim.decode(value)
                if other.fingerprint != fingerprint:
                    raise InputError("This Idempotency-Key was used with another body")
                if other.sid:
                    return other.sid
                if other.dialling_until < time.time():
                    raise MaybePlaced("the first request with this key got no clear answer")
            await asyncio.sleep(POLL_S)

    async def settle(self, key: str, sid: str | None) -> None:
        """With no `sid` the outcome is unknown, and stays so until the carrier reports the call."""
        while (value := await self._store.get("claims", key)) and not Claim.decode(value).sid:
            settled = msgspec.json.encode(Claim(Claim.decode(value).fingerprint, sid=sid))
            if await self._store.swap("claims", key, value, settled, CLAIM_S):
                return

    async def release(self, key: str) -> None:
        await self._store.take("claims", key)
