import contextlib
import os
from collections.abc import AsyncIterator, Mapping

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from bridge.store.base import Store

SALT_BYTES = 16
NONCE = bytes(12)  # each key seals one value only


class Sealed:
    """A view of a store that keeps values and messages, but not their names, unreadable in it.

    What was sealed with another secret, moved from another name or altered reads as absent.
    """

    def __init__(self, store: Store, secret: str) -> None:
        self._store = store
        self._secret = secret.encode()

    async def get(self, space: str, key: str) -> bytes | None:
        return self._open(await self._store.get(space, key), space, key)

    async def put(self, space: str, key: str, value: bytes, ttl_s: float | None = None) -> None:
        await self._store.put(space, key, self._seal(value, space, key), ttl_s)

    async def put_all(self, space: str, values: Mapping[str, bytes], ttl_s: float | None) -> None:
        sealed = {key: self._seal(value, space, key) for key, value in values.items()}
        await self._store.put_all(space, sealed, ttl_s)

    async def take(self, space: str, key: str) -> bytes | None:
        return self._open(await self._store.take(space, key), space, key)

    async def publish(self, channel: str, message: bytes) -> bool:
        return await self._store.publish(channel, self._seal(message, channel))

    @contextlib.asynccontextmanager
    async def subscribe(self, channel: str) -> AsyncIterator[AsyncIterator[bytes]]:
        async with self._store.subscribe(channel) as messages:
            yield (
                message
                async for sealed in messages
                if (message := self._open(sealed, channel)) is not None
            )

    def _seal(self, value: bytes, *name: str) -> bytes:
        salt = os.urandom(SALT_BYTES)
        return salt + self._cipher(salt).encrypt(NONCE, value, msgspec.json.encode(name))

    def _open(self, sealed: bytes | None, *name: str) -> bytes | None:
        if sealed is None:
            return None
        salt, body = sealed[:SALT_BYTES], sealed[SALT_BYTES:]
        try:
            return self._cipher(salt).decrypt(NONCE, body, msgspec.json.encode(name))
        except InvalidTag:
            return None

    def _cipher(self, salt: bytes) -> AESGCM:
        # One key with random nonces is good for 2**32 values, which a large fleet writes in weeks.
        return AESGCM(HKDF(SHA256(), 32, salt, b"telephony-bridge sealed").derive(self._secret))
