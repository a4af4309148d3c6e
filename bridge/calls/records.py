"""What happened on each call."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bridge.calls.plan import Ending, Kind, Outcome, Plan
from bridge.store.base import Store

MOST_EVENTS = 500

RESUMABLE_S = 300  # well past the life of the plan that a broken stream resumes from

IN_PROGRESS = "in-progress"
DIALLING = ("queued", "initiated", "ringing", "answered")  # in their order
OVER = ("completed", "busy", "failed", "no-answer", "canceled")  # as a carrier reports them
STATUS = {
    Outcome.HANGUP: "completed",
    Outcome.LEFT: "completed",
    Outcome.TRANSFER: "transferred",
    Outcome.FAILED: "failed",
    Outcome.LOST: "interrupted",
    Outcome.HANDOVER: "interrupted",
}


class Event(Struct, omit_defaults=True, kw_only=True):
    at_s: float  # since the call began
    event: str
    step: str | None = None
    key: str | None = None
    detail: str | None = None
    seconds: float | None = None
    # Of something said:
    text: str | None = None
    heard: str | None = None
    words_heard: int | None = None
    certainty: Literal["confirmed", "estimated"] | None = None
    interrupted: bool | None = None
    authored: bool = False  # a flow's own words, with no value in them


class Speaking(Struct):
    """The utterance that is playing, as far as its audio has come."""

    words: list[str]
    words_heard: int


class Summary(Struct, kw_only=True):
    sid: str
    status: str
    direction: str
    caller: str = msgspec.field(name="from")
    called: str = msgspec.field(name="to")
    kind: Kind
    name: str | None  # of the flow or the app
    started_at: float = msgspec.field(default_factory=time.time)
    ended_at: float | None = None
    ending: str | None = None
    final: bool = False  # no stream will follow, so the status stays
    instance: str | None = None  # the process that last held it


class Record(Summary, kw_only=True):
    streams: int = 0
    answered_by: str | None = None
    values: dict[str, str] = {}  # collected, and not secret
    timeline: list[Event] = []
    speaking: Speaking | None = None

    @classmethod
    def of(cls, plan: Plan, status: str) -> "Record":
        return cls(
            sid=plan.sid,
            status=status,
            direction=plan.direction,
            caller=plan.caller,
            called=plan.called,
            kind=plan.kind,
            name=None if plan.kind == "say" else plan.target,
        )

    def note(self, event: str, **facts: Any) -> None:
        self.timeline.append(
            Event(at_s=round(time.time() - self.started_at, 3), event=event, **facts)
        )
        if len(self.timeline) > MOST_EVENTS:
            del self.timeline[MOST_EVENTS // 2]  # how it began and how it ended matter most

    def closed(self, status: str, ended_at: float | None) -> "Record":
        """To a carrier a transfer or an apology is "completed" too, so the bridge's word stands."""
        decided = self.ending and Ending(Outcome(self.ending)).is_final
        status = self.status if decided else status
        return replace(self, status=status, ended_at=self.ended_at or ended_at, final=True)

    def without_run_time_text(self) -> "Record":
        timeline = [
            replace(event, text=None, heard=None)
            if event.event == "said" and not event.authored
            else event
            for event in self.timeline
        ]
        return replace(self, timeline=timeline, speaking=None)


class Records:
    """A stream and a carrier's reports write to one record, in any order, from any host."""

    def __init__(self, store: Store, keep_s: float) -> None:
        self._keep_s = keep_s
        self._store = store

    async def save(self, records: Sequence[Record]) -> set[str]:
        """Returns the calls that are not saved, because a later stream has written theirs."""
        # Only a call that was placed, or a stream that was lost, has other writers to merge with.
        shared = {
            record.sid: record
            for record in records
            if record.direction == "outbound" or (record.ending and not record.final)
        }
        sole = {record.sid: encode(record) for record in records if record.sid not in shared}
        await self._store.put_all("calls", sole, self._keep_s)
        merged = await asyncio.gather(*map(self._merge, shared.values()))
        return {sid for sid, record in zip(shared, merged, strict=True) if record is None}

    async def create(self, record: Record) -> None:
        await self._update(record.sid, lambda stored: stored or record)

    async def advance(self, sid: str, status: str, answered_by: str | None = None) -> None:
        """Note how far dialling has got. It never goes back."""

        def advance(stored: Record | None) -> Record | None:
            if stored and stored.status in DIALLING:
                stored.answered_by = answered_by or stored.answered_by
                if status in DIALLING[DIALLING.index(stored.status) + 1 :]:
                    stored.status = status
                    stored.note(status)
            return stored

        await self._update(sid, advance)

    async def close(self, sid: str, status: str) -> Record | None:
        def close(stored: Record | None) -> Record | None:
            return stored.closed(status, time.time()) if stored and not stored.final else stored

        return await self._update(sid, close)

    async def note(self, sid: str, event: str, detail: str) -> None:
        def note(stored: Record | None) -> Record | None:
            if stored:
                stored.note(event, detail=detail)
            return stored

        await self._update(sid, note)

    async def load(self, sid: str) -> Record | None:
        value = await self._store.get("calls", sid)
        return None if value is None else decode(value, Record)

    async def latest(self, count: int) -> list[Summary]:
        summaries = (decode(value, Summary) for value in await self._store.latest("calls", count))
        return sorted(summaries, key=lambda summary: -summary.started_at)

    async def _merge(self, record: Record) -> Record | None:
        def merge(stored: Record | None) -> Record | None:
            if stored is None or stored.started_at != record.started_at:
                return record
            if stored.streams > record.streams:
                return None
            return record.closed(stored.status, stored.ended_at) if stored.final else record

        return await self._update(record.sid, merge)

    async def _update(
        self, sid: str, change: Callable[[Record | None], Record | None]
    ) -> Record | None:
        while True:
            old = await self._store.get("calls", sid)
            if (record := change(None if old is None else decode(old, Record))) is None:
                return None
            new = encode(record)
            if new == old or await self._store.swap("calls", sid, old, new, self._keep_s):
                return record


S = TypeVar("S", bound=Summary)


def encode(record: Record) -> bytes:
    return msgspec.json.encode(record.without_run_time_text())


def decode(value: bytes, kind: type[S]) -> S:
    call = msgspec.json.decode(value, type=kind)
    if call.status == "interrupted" and call.ended_at and call.ended_at + RESUMABLE_S < time.time():
        call.status = "failed"  # it never came back, and the carrier never said why
    return call
