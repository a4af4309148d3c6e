from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from bridge.errors import BridgeError, SetupError

FORMAT_VERSION = 1


class StoreError(BridgeError):
    """The store can't be reached or written just now."""


class Store(Protocol):
    """Bytes under keys, grouped in spaces. Every call is atomic, and bounded in time."""

    @property
    def reachable(self) -> bool:
        """As last seen, without asking."""

    async def get(self, space: str, key: str) -> bytes | None: ...

    async def put(self, space: str, key: str, value: bytes, ttl_s: float | None = None) -> None: ...

    async def put_all(self, space: str, values: Mapping[str, bytes], ttl_s: float | None) -> None:
        """Several keys in one trip."""

    async def take(self, space: str, key: str) -> bytes | None:
        """Get and delete, so that only one of several takers receives the value."""

    async def swap(
        self, space: str, key: str, old: bytes | None, new: bytes, ttl_s: float | None = None
    ) -> bool:
        """Write `new` only if the key now holds `old`, where None means that it is absent."""

    async def latest(self, space: str, count: int) -> list[bytes]:
        """The most recently written values of a space, the newest first."""

    async def publish(self, channel: str, message: bytes) -> bool:
        """Pass a message to the channel's present subscribers, and say whether there were any."""

    def subscribe(self, channel: str) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        """Messages from now on. It outlasts an outage, whose messages are lost."""

    async def aclose(self) -> None: ...


def check_format(version: int, place: str) -> None:
    if version > FORMAT_VERSION:
        raise SetupError(
            f"{place} was written by a newer bridge (format {version}, and this one reads"
            f" {FORMAT_VERSION}): upgrade the bridge"
        )
