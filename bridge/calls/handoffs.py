"""How a call passes from its webhook to its stream and back, which may be on different hosts."""

import asyncio
import hashlib
import secrets
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from bridge import limits
from bridge.calls.plan import Plan
from bridge.expiring import Expiring
from bridge.store.base import StoreError
from bridge.store.sealed import Sealed
from bridge.store.spillover import Spillover

TICKET_S = 60.0
ENDED_S = 60.0  # the carrier asks what comes next at once, and may ask again
MOST_ENDINGS = 2000

ENCODER = msgspec.msgpack.Encoder()
DECODER = msgspec.msgpack.Decoder(Plan)


@dataclass
class Ended:
    """Kept in memory too, so that a hang-up or a transfer works while the store is away."""

    plan: Plan
    stored: bool = False


class Handoffs:
    def __init__(self, store: Sealed | Spillover) -> None:
        self._store = store
        self._endings = Expiring[str, Ended](MOST_ENDINGS)

    async def issue(self, plan: Plan, ttl_s: float = TICKET_S) -> str:
        """A ticket that admits one stream."""
        ticket = secrets.token_urlsafe(24)
        writes = [self._store.put("tickets", digest(ticket), ENCODER.encode(plan), ttl_s)]
        if plan.sid:
            writes.append(self.save(plan, ttl_s))  # in case the stream never connects
        await asyncio.gather(*writes)
        return ticket

    async def redeem(self, ticket: str, sid: str) -> Plan | None:
        value = await self._store.take("tickets", digest(ticket))
        plan = None if value is None else DECODER.decode(value)
        return replace(plan, sid=sid) if plan and plan.sid in ("", sid) else None

    async def save(self, plan: Plan, ttl_s: float = limits.CALL_S) -> None:
        self._endings.pop(plan.sid)
        ended = None
        if plan.ending and plan.ending.is_final:
            plan = replace(plan, target="" if plan.kind == "say" else plan.target, values={})
            self._endings.put(plan.sid, ended := Ended(plan), ENDED_S)
        await self._store.put(
            "plans", plan.sid, ENCODER.encode(plan), ENDED_S if plan.ending else ttl_s
        )
        if ended:
            ended.stored = True

    async def load(self, sid: str) -> Plan | None:
        ended = self._endings.get(sid)
        # The store comes first, since the call may have had another stream elsewhere.
        if ended is None or ended.stored:
            try:
                if value := await self._store.get("plans", sid):
                    return DECODER.decode(value)
            except StoreError:
                if ended is None:
                    raise
        return ended.plan if ended else None


def digest(ticket: str) -> str:
    return hashlib.sha256(ticket.encode()).hexdigest()
