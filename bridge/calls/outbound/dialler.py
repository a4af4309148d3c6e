"""Places calls, and follows each to its end."""

import asyncio
import secrets
from contextlib import suppress
from typing import Protocol

import msgspec
import structlog
from msgspec.structs import replace

from bridge.calls.handoffs import TICKET_S
from bridge.calls.outbound.agenda import GRACE_S, Agenda, Entry
from bridge.calls.outbound.claims import Claims
from bridge.calls.outbound.orders import MaybePlaced, Order, Orders
from bridge.calls.outbound.results import Results
from bridge.calls.plan import Plan
from bridge.calls.records import OVER, Record
from bridge.calls.switchboard import Switchboard
from bridge.errors import BridgeError, InputError
from bridge.settings.tokens import derived_key
from bridge.store.base import Store, StoreError
from bridge.store.sealed import Sealed
from bridge.tasks import Tasks

log = structlog.get_logger()

CHECK_S = 90.0  # a phone rings for a minute
MOST_CHECKS = 48  # each waits longer, so about a day
LAST_SAVE_S = 1.0
CLOSING_S = 0.5


class Carrier(Protocol):
    async def dial(self, order: Order) -> str:
        """The new call's id. Raises `NotPlaced` or `MaybePlaced`, and never tries twice."""

    async def status(self, sid: str) -> str | None:
        """None if it can't be had just now."""


class Dialler:
    def __init__(
        self,
        carrier: Carrier | None,
        switchboard: Switchboard,
        results: Results,
        store: Store,
        sealed: Sealed,
        admin_token: str,
    ) -> None:
        self.carrier = carrier
        self._switchboard = switchboard
        self._records = switchboard.records
        self._results = results
        self._secret = admin_token
        self._orders = Orders(sealed)
        self._claims = Claims(store)
        self._unfinished = Agenda(store, "placed", self._check)
        self._closing = Tasks()

    def start(self) -> None:
        self._unfinished.start()
        self._results.agenda.start()

    async def aclose(self) -> None:
        await self._closing.aclose(GRACE_S)
        await self._unfinished.aclose()
        await self._results.agenda.aclose()

    async def place(self, order: Order, idempotency_key: str | None) -> tuple[Record, bool]:
        """The call's record, and whether it was placed by an earlier request."""
        assert self.carrier
        if idempotency_key:
            # Keyed digests, since a plain one would give away a short code in the text.
            body = msgspec.json.encode(order, order="sorted").decode()
            order.claim = derived_key(self._secret, f"claim:{idempotency_key}")
            fingerprint = derived_key(self._secret, f"order:{body}")
            if sid := await self._claims.claim(order.claim, fingerprint):
                return await self._record_of(order, sid), True
        order.id = secrets.token_hex(16)
        try:
            await self._prepare(order)
            sid = await self.carrier.dial(order)
        except MaybePlaced:
            if order.claim:
                with suppress(StoreError):
                    await self._claims.settle(order.claim, None)
            raise
        except BridgeError:
            with suppress(StoreError):
                await self._withdraw(order)
            raise
        log.info("a call was placed", call=sid, to=order.plan.called)
        with suppress(StoreError):  # the phone is ringing, and the carrier's reports catch up
            await self._adopt(order, sid)
        return await self._record_of(order, sid), False

    async def answered(self, order_id: str, sid: str, answered_by: str | None) -> Plan | None:
        """What to do with whoever picked up. None is to hang up."""
        if (order := await self._orders.load(order_id)) is None:
            raise InputError("The call's script has expired")
        await self._adopt(order, sid)
        await self._records.advance(sid, "answered", answered_by)
        await self._orders.save(order, TICKET_S)  # just long enough for the carrier to ask again
        plan = replace(order.plan, sid=sid)
        if answered_by in (None, "human", "unknown"):
            return plan
        if order.voicemail and answered_by != "fax":
            return replace(plan, kind="say", target=order.voicemail, values={})
        return None

    async def reported(self, order_id: str, sid: str, status: str) -> None:
        """The carrier's reports may be lost, repeated, reordered, or ahead of its first answer."""
        if order := await self._orders.load(order_id):
            await self._adopt(order, sid)
        if status in OVER:
            await self._close(sid, status)
        else:
            await self._records.advance(sid, "answered" if status == "in-progress" else status)

    async def ended(self, sid: str, status: str) -> None:
        """No stream will follow on this call, placed or not. A slow store holds up no caller."""

        async def close() -> None:
            with suppress(StoreError):
                await self._close(sid, status)

        await asyncio.wait([self._closing.spawn(close())], timeout=CLOSING_S)

    async def _prepare(self, order: Order) -> None:
        drivers = self._switchboard.drivers
        drivers[order.plan.kind].check(order.plan)
        if order.voicemail:
            drivers["say"].check(replace(order.plan, kind="say", target=order.voicemail))
        self._switchboard.admit()
        await self._orders.save(order)
        if order.result_url:
            await self._results.address(order.id, order.result_url)

    async def _withdraw(self, order: Order) -> None:
        if order.claim:
            await self._claims.release(order.claim)
        await self._orders.remove(order.id)
        await self._results.forget(order.id)

    async def _adopt(self, order: Order, sid: str) -> None:
        if await self._records.load(sid) is None:
            if order.claim:
                await self._claims.settle(order.claim, sid)
            await self._unfinished.add(sid, order.id, CHECK_S)
            await self._records.create(first_record(order, sid))

    async def _record_of(self, order: Order, sid: str) -> Record:
        with suppress(StoreError):
            if record := await self._records.load(sid):
                return record
        return first_record(order, sid)

    async def _close(self, sid: str, status: str) -> None:
        record = await self._records.close(sid, status)
        if record and record.direction == "outbound" and (entry := await self._unfinished.get(sid)):
            streaming = record.instance and not record.ending  # the report beat the stream's end
            await self._results.agenda.add(sid, entry.order_id, LAST_SAVE_S if streaming else 0)
            await self._orders.remove(entry.order_id)
            await self._unfinished.remove(sid)

    async def _check(self, entry: Entry) -> float | None:
        """Ask about a call whose end has not been reported."""
        status = await self.carrier.status(entry.sid) if self.carrier else None
        if status not in OVER and entry.attempts < MOST_CHECKS:
            return CHECK_S * entry.attempts
        await self._close(entry.sid, status if status and status in OVER else "failed")
        return None


def first_record(order: Order, sid: str) -> Record:
    return Record.of(replace(order.plan, sid=sid), "queued")
