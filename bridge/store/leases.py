"""A fixed number of slots, shared among processes through one ledger in the store.

No host's clock is compared with another's. The ledger keeps its own time, which each holder moves
on by what it has measured since its last visit. A ledger that nobody renews expires whole, and the
first holder to find its claim gone stops all growth until the rest have had time to report.
"""

import asyncio
import contextlib
import itertools
import os
import socket
import time
from collections.abc import Callable, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bridge.store.base import Store, StoreError
from bridge.tasks import backoff, now

RENEW_S = 1.0
TTL_S = 5.0
SPACE = "leases"
ATTEMPTS = 12


class Claim(Struct, frozen=True):
    want: int
    granted: int
    reserved: int  # the most that its holder can be occupying
    seen_s: float


class Ledger(Struct, frozen=True):
    claims: dict[str, Claim] = {}
    clock_s: float = 0
    frozen_until_s: float = 0  # until then, nobody grows


class Renewal(Struct, frozen=True, kw_only=True):
    holder: str
    total: int
    want: int
    offset: int
    held: int
    last: Claim | None  # as this holder remembers it
    failed: bool  # its previous renewal
    elapsed_s: float


def shares(wants: Mapping[str, int], total: int, offset: int) -> dict[str, int]:
    """Deal the slots one at a time, starting `offset` holders along, to those that want more."""
    holders = sorted(wants)
    start = offset % len(holders)
    order = holders[start:] + holders[:start]
    turns = [holder for lap in range(total) for holder in order if lap < wants[holder]][:total]
    return {holder: turns.count(holder) for holder in holders}


def renewed(ledger: Ledger, renewal: Renewal) -> Ledger:
    holder, held, last = renewal.holder, renewal.held, renewal.last
    clock_s, frozen_until_s = ledger.clock_s, ledger.frozen_until_s
    if ledger.claims.get(holder) != last or (not last and (held or renewal.failed)):
        # The ledger may have forgotten slots that are in use. Give their holders time to report.
        frozen_until_s = clock_s + TTL_S
    elif last:
        clock_s = max(clock_s, last.seen_s + min(renewal.elapsed_s, 2 * RENEW_S))

    others = {
        name: claim
        for name, claim in ledger.claims.items()
        if name != holder and clock_s - claim.seen_s < TTL_S
    }
    wants = {name: claim.want for name, claim in others.items()} | {holder: renewal.want}
    share = shares(wants, renewal.total, renewal.offset)[holder]
    free = max(0, renewal.total - sum(claim.reserved for claim in others.values()))
    # A holder may fill its last grant until it hears of this one, so that stays reserved too.
    kept = max(held, last.granted if last else 0)
    granted = min(share, free, kept if clock_s < frozen_until_s else share)
    claim = Claim(renewal.want, granted, max(granted, kept), clock_s)
    return Ledger(others | {holder: claim}, clock_s, frozen_until_s)


class Lease:
    """One process's share of `total` slots, of which it has use for `want`.

    Give each of several pools the number of slots before it as `offset`, and their odd slots go
    to different processes.
    """

    def __init__(self, store: Store, name: str, total: int, want: int, offset: int = 0) -> None:
        self._store = store
        self._name = name
        self._total = total
        self._want = want
        self._offset = offset
        # Processes sort alike in every ledger, which `offset` relies on.
        self._holder = f"{socket.gethostname()}:{os.getpid()}:{time.time_ns()}:{id(self)}"
        self._last: Claim | None = None
        self._failed = False
        self._visited_s = 0.0

    async def renew(self, held: int) -> int:
        """Report the slots still occupied, every `RENEW_S`, and learn how many may be.

        After a `StoreError` the last answer stands.
        """
        renewal = Renewal(
            holder=self._holder,
            total=self._total,
            want=self._want,
            offset=self._offset,
            held=held,
            last=self._last,
            failed=self._failed,
            elapsed_s=now() - self._visited_s,
        )
        self._failed = True
        try:
            ledger = await self._update(lambda ledger: renewed(ledger, renewal))
        finally:
            self._visited_s = now()
        self._last, self._failed = ledger.claims[self._holder], False
        return self._last.granted

    async def release(self) -> None:
        """Give the slots back at once. If the store is away, they come back by expiring."""

        def without(ledger: Ledger) -> Ledger:
            claims = {name: claim for name, claim in ledger.claims.items() if name != self._holder}
            return replace(ledger, claims=claims)

        with contextlib.suppress(StoreError):
            await self._update(without)
        self._last = None

    async def _update(self, change: Callable[[Ledger], Ledger]) -> Ledger:
        for wait_s in itertools.islice(backoff(0.002, 0.1), ATTEMPTS):
            old = await self._store.get(SPACE, self._name)
            ledger = change(msgspec.json.decode(old, type=Ledger) if old else Ledger())
            if await self._store.swap(SPACE, self._name, old, msgspec.json.encode(ledger), TTL_S):
                return ledger
            await asyncio.sleep(wait_s)
        raise StoreError("too many processes are renewing one lease at once")
