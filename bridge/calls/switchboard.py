import asyncio
import secrets
import time
from contextlib import suppress

import structlog

from bridge import limits
from bridge.calls.call import Call, Exchange
from bridge.calls.drivers import Drivers
from bridge.calls.handoffs import Handoffs
from bridge.calls.plan import Ending, Outcome, Plan
from bridge.calls.playout.line import Line
from bridge.calls.records import IN_PROGRESS, Record, Records
from bridge.errors import BridgeError
from bridge.expiring import Expiring
from bridge.store.base import StoreError
from bridge.tasks import now

log = structlog.get_logger()

RECENT_S = 600.0
MOST_RECENT = 500
POLL_S = 0.05
SAVE_AFTER_S = 0.05  # first audio comes first, and steps in quick succession cost one write
LINGER_S = 2.0  # time for the carrier's next request about a call


class TurnedAway(BridgeError):
    """This process takes no new calls just now."""


class Switchboard:
    """The calls on this process: admits them, runs them, and says what follows each stream."""

    def __init__(
        self,
        exchange: Exchange,
        drivers: Drivers,
        handoffs: Handoffs,
        records: Records,
        max_calls: int,
    ) -> None:
        self.instance = secrets.token_hex(6)
        self.drivers = drivers
        self.handoffs = handoffs
        self.records = records
        self.live: dict[str, Call] = {}
        self.draining = False
        self._exchange = exchange
        self._max_calls = max_calls
        self.recent = Expiring[str, Record](MOST_RECENT)  # with their run-time words
        self._expected_until = 0.0

    def refusal(self, *, promised: bool = False) -> str | None:
        """Why a call would be turned away. One that holds a ticket is, only if there's no room."""
        if len(self.live) >= self._max_calls:
            return "full"
        if promised:
            return None
        if self.draining:
            return "draining"
        return "overloaded" if self._exchange.clock.overloaded else None

    def admit(self, *, promised: bool = False) -> None:
        if reason := self.refusal(promised=promised):
            self._exchange.metrics.calls_refused.labels(reason).inc()
            raise TurnedAway(f"The bridge is {reason}")

    async def expect(self, plan: Plan) -> str:
        """Get ready for a stream, and return its ticket."""
        driver = self.drivers[plan.kind]
        driver.check(plan)
        driver.prepare(plan)
        self._expected_until = now() + LINGER_S
        return await self.handoffs.issue(plan)

    async def connect(self, plan: Plan, line: Line) -> Call:
        record = None
        if plan.streams or plan.rescues or plan.direction == "outbound":
            with suppress(StoreError):
                record = await self.records.load(plan.sid)
        record = record or Record.of(plan, IN_PROGRESS)
        record.status, record.instance = IN_PROGRESS, self.instance
        record.ending = record.ended_at = None
        record.note("resumed" if plan.streams else "connected")
        plan.streams += 1
        if earlier := self.live.get(plan.sid):  # the carrier gave up on it before we noticed
            earlier.drop(Outcome.LOST)
        call = self.live[plan.sid] = Call(self._exchange, line, plan, record)
        self._exchange.metrics.live_calls.set(len(self.live))
        return call

    async def run(self, call: Call) -> None:
        """Return when the stream may close, with what comes next stored."""
        log.info("a call began", kind=call.plan.kind, caller=call.plan.caller)
        saving = asyncio.create_task(self._keep_saved(call))
        try:
            await call.run(self.drivers[call.plan.kind].drive)
        finally:
            saving.cancel()
            await asyncio.wait([saving])
            if self.live.get(call.plan.sid) is call:
                await self._conclude(call)

    async def next_for(self, sid: str) -> Plan | None:
        """After a stream: the plan, with its `ending` if it is over and without if it goes on."""
        if (plan := await self.handoffs.load(sid)) is None or (
            plan.ending and plan.ending.is_final
        ):
            return plan
        if plan.ending != Ending(Outcome.HANDOVER):
            plan.rescues += 1
        plan.ending = Ending(Outcome.FAILED) if plan.rescues > limits.RESCUES else None
        return plan

    async def until_idle(self) -> None:
        while self.live or now() < self._expected_until:
            await asyncio.sleep(POLL_S)

    async def hand_over(self, within_s: float) -> None:
        """End every stream so that its call resumes elsewhere. A goodbye may finish first."""
        deadline = now() + within_s
        while self.live:
            for call in self.live.values():
                if not call.ending or now() > deadline:
                    call.drop(Outcome.HANDOVER)
            await asyncio.sleep(POLL_S)

    async def _keep_saved(self, call: Call) -> None:
        while True:
            await asyncio.sleep(SAVE_AFTER_S)
            call.changed.clear()
            await self._save(call)
            await call.changed.wait()

    async def _save(self, call: Call) -> None:
        try:
            await self.handoffs.save(call.plan)
            await self.records.save(call.record)
        except StoreError as error:
            log.warning("can't save a call's progress", cause=str(error))

    async def _conclude(self, call: Call) -> None:
        assert call.ending is not None
        record, outcome = call.record, call.ending.outcome
        call.plan.ending = call.ending
        record.note("ended", detail=outcome)
        record.status, record.ending, record.ended_at = STATUS[outcome], outcome, time.time()
        record.final = call.ending.is_final and record.direction == "inbound"
        try:
            await self._save(call)
        finally:
            if self.live.get(record.sid) is call:
                del self.live[record.sid]
            self.recent.put(record.sid, record, RECENT_S)
        self._expected_until = now() + LINGER_S
        self._exchange.metrics.live_calls.set(len(self.live))
        self._exchange.metrics.calls.labels(outcome).inc()
        log.info("a call ended", ending=outcome)


STATUS = {
    Outcome.HANGUP: "completed",
    Outcome.LEFT: "completed",
    Outcome.TRANSFER: "transferred",
    Outcome.FAILED: "failed",
    Outcome.LOST: "interrupted",
    Outcome.HANDOVER: "interrupted",
}
