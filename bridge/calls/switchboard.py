import asyncio
import secrets
import time
from collections import deque
from contextlib import suppress
from copy import deepcopy

import msgspec
import structlog
from msgspec.structs import replace

from bridge import limits
from bridge.calls.call import Call, Exchange
from bridge.calls.drivers import Drivers
from bridge.calls.handoffs import Handoffs
from bridge.calls.journal import Journal
from bridge.calls.plan import Ending, Outcome, Plan
from bridge.calls.playout.line import Line
from bridge.calls.records import IN_PROGRESS, STATUS, Record, Records
from bridge.errors import BridgeError
from bridge.expiring import Expiring
from bridge.store.base import StoreError
from bridge.store.sealed import Sealed
from bridge.tasks import now

log = structlog.get_logger()

RECENT_S = 600.0
MOST_RECENT = 500
POLL_S = 0.05
SAVE_S = 2.0  # another process may be asked what follows the stream, so the ending is waited for
LONE_SAVE_S = 0.25
LINGER_S = 2.0  # time for the carrier's next request about a call


class TurnedAway(BridgeError):
    """This process takes no new calls just now."""


class Moved(msgspec.Struct, tag=True):
    """To the process that last held a call: it has a new stream elsewhere."""

    sid: str


class Switchboard:
    """The calls on this process: admits them, runs them, and says what follows each stream."""

    def __init__(
        self,
        exchange: Exchange,
        drivers: Drivers,
        handoffs: Handoffs,
        records: Records,
        peers: Sealed,
        max_calls: int,
    ) -> None:
        self.instance = secrets.token_hex(6)
        self.drivers = drivers
        self.handoffs = handoffs
        self.records = records
        self.journal = Journal(handoffs, records)
        self.live: dict[str, Call] = {}
        self.recent = Expiring[str, Record](MOST_RECENT)  # with their run-time words
        self.draining = False
        self.handing_over = False
        self._exchange = exchange
        self._peers = peers
        self._max_calls = max_calls
        self._promises: deque[float] = deque()  # until when each ticket's stream is expected
        self._expected_until = 0.0

    def refusal(self, *, promised: bool = False) -> str | None:
        """Why a call would be turned away. One that holds a ticket is, only if there's no room."""
        if promised:
            return "full" if len(self.live) >= self._max_calls else None
        while self._promises and self._promises[0] < now():
            self._promises.popleft()
        if len(self.live) + len(self._promises) >= self._max_calls:
            return "full"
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
        self._promises.append(self._expected_until)
        return await self.handoffs.issue(plan)

    async def connect(self, plan: Plan, line: Line) -> Call:
        record = None
        if plan.streams or plan.rescues or plan.direction == "outbound":
            with suppress(StoreError):
                record = await self.records.load(plan.sid)
                if record and record.instance and record.instance != self.instance:
                    await self._peers.publish(record.instance, msgspec.json.encode(Moved(plan.sid)))
        record = record or Record.of(plan, IN_PROGRESS)
        record.status, record.instance = IN_PROGRESS, self.instance
        record.ending = record.ended_at = None
        record.note("resumed" if plan.streams else "connected")
        record.streams = plan.streams = plan.streams + 1
        self.release(plan.sid)
        # Any promise will do: behind a balancer, as many streams come from others as go to them.
        if self._promises:
            self._promises.popleft()
        call = self.live[plan.sid] = Call(self._exchange, line, plan, record, self._note)
        self._exchange.metrics.live_calls.set(len(self.live))
        return call

    async def run(self, call: Call) -> None:
        """Return when the stream may close, with what comes next stored."""
        log.info("a call began", kind=call.plan.kind, caller=call.plan.caller)
        call.changed()
        try:
            await call.run(self.drivers[call.plan.kind].drive)
        finally:
            if self.live.get(call.plan.sid) is call:
                await self._conclude(call)

    def release(self, sid: str) -> None:
        """Drop, unsaved, a stream that the carrier gave up on before we noticed."""
        if call := self.live.pop(sid, None):
            call.drop(Outcome.LOST)
            self.journal.forget(sid)
            self._exchange.metrics.live_calls.set(len(self.live))

    async def next_for(self, sid: str) -> Plan | None:
        """After a stream: the plan, with its `ending` if it is over and without if it goes on."""
        plan: Plan | None
        if call := self.live.get(sid):  # it goes on changing until the next stream replaces it
            plan = replace(deepcopy(call.plan), ending=call.decided)
        else:
            plan = await self.handoffs.load(sid)
        if plan is None or plan.is_over:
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
        self.handing_over, deadline = True, now() + within_s
        while self.live:
            for call in self.live.values():
                if not call.decided or now() > deadline:
                    call.drop(Outcome.HANDOVER)
            await asyncio.sleep(POLL_S)

    def _note(self, call: Call) -> None:
        if self.live.get(call.plan.sid) is call:
            self.journal.note(call)

    async def _conclude(self, call: Call) -> None:
        assert call.ending is not None
        record, outcome = call.record, call.ending.outcome
        call.plan.ending = call.ending
        record.note("ended", detail=outcome)
        record.status, record.ending, record.ended_at = STATUS[outcome], outcome, time.time()
        record.final = call.ending.is_final and record.direction == "inbound"
        self.handoffs.hold(call.plan)
        try:
            await self.journal.save(call, LONE_SAVE_S if self.handoffs.alone else SAVE_S)
        finally:
            if self.live.get(record.sid) is call:
                del self.live[record.sid]
            self.recent.put(record.sid, record, RECENT_S)
        self._expected_until = now() + LINGER_S
        self._exchange.metrics.live_calls.set(len(self.live))
        self._exchange.metrics.calls.labels(outcome).inc()
        log.info("a call ended", ending=outcome)
