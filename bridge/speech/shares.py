import asyncio
from contextlib import suppress

import structlog

from bridge.engines.kova import SLOTS, Key
from bridge.store.base import Store, StoreError
from bridge.store.leases import RENEW_S, TTL_S, Lease
from bridge.tasks import now

log = structlog.get_logger()

NO_SLOT = "other processes hold every Kova slot: add a key or run fewer of them"


class Shares:
    """Keeps this process within its share of each Kova key, which others may be using too."""

    def __init__(self, keys: list[Key], store: Store, want: int) -> None:
        self._leases = {
            key: Lease(store, key.fingerprint, SLOTS, want, offset=number * SLOTS)
            for number, key in enumerate(keys)
        }
        for key in keys:
            key.allow(0)

    async def wait_for_first(self) -> None:
        """Others give way at their next renewal, and a killed process when its lease expires."""
        give_up_at = now() + TTL_S + 2 * RENEW_S
        while not await self._renew():
            if now() > give_up_at:
                log.error(NO_SLOT)
                return
            await asyncio.sleep(RENEW_S / 4)

    async def keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(RENEW_S)
            with suppress(StoreError):  # the slots already held stay ours
                had_slots = any(key.allowed for key in self._leases)
                if not await self._renew() and had_slots:
                    log.error(NO_SLOT)

    async def release(self) -> None:
        for lease in self._leases.values():
            await lease.release()

    async def _renew(self) -> int:
        for key, lease in self._leases.items():
            key.allow(await lease.renew(key.held))
        return sum(key.allowed for key in self._leases)
