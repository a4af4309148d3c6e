"""What happened on each call."""

import time
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bridge.calls.plan import Kind, Plan
from bridge.store.base import Store

KEEP_S = 7 * 24 * 3600
MOST_EVENTS = 500

IN_PROGRESS = "in-progress"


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


class Record(Summary, kw_only=True):
    instance: str | None = None  # the process that last held it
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

    def without_run_time_text(self) -> "Record":
        timeline = [
            replace(event, text=None, heard=None)
            if event.event == "said" and not event.authored
            else event
            for event in self.timeline
        ]
        return replace(self, timeline=timeline, speaking=None)


class Records:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def save(self, record: Record) -> None:
        value = msgspec.json.encode(record.without_run_time_text())
        await self._store.put("calls", record.sid, value, KEEP_S)

    async def load(self, sid: str) -> Record | None:
        value = await self._store.get("calls", sid)
        return None if value is None else msgspec.json.decode(value, type=Record)

    async def latest(self, count: int) -> list[Summary]:
        values = await self._store.latest("calls", count)
        summaries = (msgspec.json.decode(value, type=Summary) for value in values)
        return sorted(summaries, key=lambda summary: -summary.started_at)
