"""How a call passes from its webhook to its stream and back, which may be on different hosts."""

import asyncio
import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from bridge import limits
from bridge.calls.plan import Plan
from bridge.expiring import Expiring
from bridge.store.base import StoreError
from bridge.store.sealed import Sealed

TICKET_S = 60.0
HELD_S = 60.0  # the carrier asks what comes next at once, and may ask again
MOST_HELD = 2000

ENCODER = msgspec.msgpack.Encoder()
DECODER = msgspec.msgpack.Decoder(Plan)


@dataclass
class Held:
    """A plan between streams, in memory, so that it is known while the store is away."""

    plan: Plan
    stored: bool = False


class Handoffs:
    """A process that is `alone` hands calls to itself, so no caller waits for the store or is
    refused for a full disk. It stores their progress only for the process after a restart."""

    def __init__(self, store: Sealed, *, alone: bool = False) -> None:
        self.alone = alone
        self._store = store
        self._tickets = Expiring[str, Plan](MOST_HELD)
        self._held = Expiring[str, Held](MOST_HELD)

    async def issue(self, plan: Plan) -> str:
        """A ticket that admits one stream. The plan is kept too, in case that never connects."""
        ticket = secrets.token_urlsafe(24)
        self.hold(plan)
        if self.alone:
            self._tickets.put(digest(ticket), plan, TICKET_S)
            return ticket
        value = ENCODER.encode(plan)
        writes = [self._store.put("tickets", digest(ticket), value, TICKET_S)]
        if plan.sid:
            writes.append(self._store.put("plans", plan.sid, value, TICKET_S))
        await asyncio.gather(*writes)
        return ticket

    async def redeem(self, ticket: str, sid: str) -> Plan | None:
        plan = self._tickets.pop(key := digest(ticket))
        if plan is None and (value := await self._store.take("tickets", key)):
            plan = DECODER.decode(value)
        return replace(plan, sid=sid) if plan and plan.sid in ("", sid) else None

    def hold(self, plan: Plan) -> None:
        """Only a final ending is sure to stay true, if another process may take the call."""
        if self.alone or plan.is_over:
            self._held.put(plan.sid, Held(kept_of(plan)), HELD_S)
        else:
            self._held.pop(plan.sid)

    async def save(self, plans: Sequence[Plan]) -> None:
        going = {plan.sid: ENCODER.encode(plan) for plan in plans if not plan.ending}
        ended = {plan.sid: ENCODER.encode(kept_of(plan)) for plan in plans if plan.ending}
        held = [each for sid in ended if (each := self._held.get(sid))]
        await self._store.put_all("plans", ended, HELD_S)
        for each in held:
            each.stored = True
        await self._store.put_all("plans", going, limits.CALL_S)

    async def load(self, sid: str) -> Plan | None:
        held = self._held.get(sid)
        # The store comes first, since the call may have had another stream elsewhere.
        if held is None or (held.stored and not self.alone):
            try:
                if value := await self._store.get("plans", sid):
                    return DECODER.decode(value)
            except StoreError:
                if held is None:
                    raise
        return replace(held.plan) if held else None


def kept_of(plan: Plan) -> Plan:
    """A call that is over has no more use for its run-time text."""
    if plan.is_over:
        return replace(plan, target="" if plan.kind == "say" else plan.target, values={})
    return plan


def digest(ticket: str) -> str:
    return hashlib.sha256(ticket.encode()).hexdigest()
