"""Kova's slots, taken as any other process of the bridge takes them."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from typing import TypeVar

import msgspec

from bridge.engines.kova import Key, wire
from bridge.engines.kova.client import Client
from bridge.engines.kova.throughput import Throughput
from bridge.speech.shares import Shares
from bridge.store import leases
from bridge.store.base import Store
from bridge.tasks import Tasks, backoff

T = TypeVar("T")

RETRIES = 3


class NoSlot(Exception):
    """Other processes of the bridge have the slots."""


class Share:
    """One key, and as much of its budget as is leased just now."""

    def __init__(self, client: Client, store: Store) -> None:
        self.client = client
        self._store = store
        self._key = Key(client, Throughput(), lambda: None)

    @asynccontextmanager
    async def leased(self, slots: int) -> AsyncIterator[None]:
        shares = Shares([self._key], self._store, slots)
        try:
            await shares.wait_for_first()
            async with aclosing(Tasks()) as tasks:
                tasks.spawn(shares.keep_renewing())
                with self._holding(slots):
                    yield
        finally:
            await shares.release()

    def confirm(self) -> None:
        """A bridge that has started since has first claim."""
        if self._key.allowed < self._key.held:
            raise NoSlot

    async def is_in_use(self) -> bool:
        """Merely asking for the whole budget would make a running bridge give up half of it."""
        ledger = await self._store.get(leases.SPACE, self.client.fingerprint)
        return bool(ledger and msgspec.json.decode(ledger, type=leases.Ledger).claims)

    @contextmanager
    def _holding(self, slots: int) -> Iterator[None]:
        self._key.held = slots
        try:
            self.confirm()
            yield
        finally:
            self._key.held = 0


async def patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    """Kova may take a moment to notice that a slot was given up."""
    for wait_s in itertools.islice(backoff(), RETRIES):
        with suppress(wire.Full):
            return await attempt()
        await asyncio.sleep(wait_s)
    return await attempt()
