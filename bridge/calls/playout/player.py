import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import aclosing
from typing import Protocol

from bridge import limits
from bridge.calls.playout.clock import Clock
from bridge.calls.playout.ledger import Ledger
from bridge.calls.playout.line import Line
from bridge.calls.playout.utterance import Utterance
from bridge.errors import InputError
from bridge.tasks import Signal, Tasks, now

READ_AHEAD_S = 1.0  # with more than this unsent, the next sentence is left alone
MARK_S = 2.0  # how long after its time a mark is waited for


class Observer(Protocol):
    def on_gap(self, seconds: float) -> None: ...

    def on_first_audio(self, utterance: Utterance) -> None: ...

    def on_failure(self, error: Exception) -> None: ...


class Player:
    """Plays a call's utterances in order, and settles each when it has been heard or cut off."""

    def __init__(self, line: Line, clock: Clock, lead_s: float, observer: Observer) -> None:
        self._line = line
        self._clock = clock
        self._observer = observer
        self._ledger = Ledger(lead_s)
        self._tasks = Tasks()
        self._feeding: asyncio.Task[None] | None = None
        self._progressed = Signal()
        self._wants_audio = Signal()
        self.unheard: deque[Utterance] = deque()

    @property
    def position(self) -> int:
        return self._ledger.played(now())

    def add(self, utterance: Utterance) -> None:
        chars = sum(each.narration.script.chars for each in self.unheard if each.narration)
        if len(self.unheard) >= limits.QUEUED_UTTERANCES or chars >= limits.QUEUED_CHARS:
            raise InputError("Too much speech is already queued on this call")
        self.unheard.append(utterance)
        self._start()

    async def until_quiet(self) -> None:
        while self.unheard:
            await self._progressed.wait()

    async def finish(self) -> None:
        """Play what is queued, except for music."""
        while self.unheard:
            if self.unheard[0].music:
                self.clear(lambda utterance: utterance.music)
            else:
                await self._progressed.wait()

    def on_mark(self, name: str) -> None:
        self._ledger.confirm(name)
        if self.unheard:
            self.unheard[0].confirm(self._ledger.confirmed)
        self._settle_until(self._ledger.confirmed)

    def barge_in(self) -> None:
        """The caller pressed a key: drop what may be interrupted, unless a notice is playing."""
        if self.unheard and self.unheard[0].interruptible:
            self.clear(lambda utterance: utterance.interruptible)

    def clear(self, which: Callable[[Utterance], bool] = lambda _: True) -> None:
        if self.unheard:
            self._line.clear()
            self._cut(which)

    async def aclose(self) -> None:
        self._cut(lambda _: True)
        await self._tasks.aclose()

    def _cut(self, which: Callable[[Utterance], bool]) -> None:
        position = self.position
        self._ledger.clear()
        if self._feeding:
            self._feeding.cancel()
            self._feeding = None
        dropped = list(filter(which, self.unheard))
        self.unheard = deque(each for each in self.unheard if not which(each))
        for utterance in dropped:
            utterance.settle(position, self._ledger.confirmed)
        self._progressed.notify()
        if self.unheard:
            self._start()
        else:
            self._clock.unsubscribe(self._tick)

    def _start(self) -> None:
        self._clock.subscribe(self._tick)
        if self._feeding is None or self._feeding.done():
            self._feeding = self._tasks.spawn(self._feed_all())

    async def _feed_all(self) -> None:
        while utterance := next((each for each in self.unheard if each.end is None), None):
            while not utterance.may_join(self.unheard[0]):
                await self._progressed.wait()
            try:
                await self._feed(utterance)
            except Exception as error:
                utterance.failed = True
                self._observer.on_failure(error)
            utterance.end = self._ledger.queued
            if utterance.segment_ends[-1:] != [utterance.end]:  # cut short, or with nothing to say
                self._ledger.mark()
            self._ledger.end()
            self._send(now())
            self._settle_until(self._ledger.confirmed)

    async def _feed(self, utterance: Utterance) -> None:
        ledger = self._ledger
        async with aclosing(utterance.audio(ledger.dry_at(now()))) as chunks:
            async for chunk in chunks:
                first = utterance.start is None
                if first:
                    utterance.start = ledger.queued
                if chunk:
                    ledger.add(chunk)
                else:
                    self._end_segment(utterance)
                if ledger.is_low(moment := now()):
                    self._send(moment)
                if first:
                    self._observer.on_first_audio(utterance)
                while not chunk and ledger.unsent_s > READ_AHEAD_S:
                    await self._wants_audio.wait()

    def _end_segment(self, utterance: Utterance) -> None:
        utterance.segment_ends.append(self._ledger.queued)
        self._ledger.mark()
        if utterance.narration and not utterance.narration.script.ended:
            self._ledger.rest()

    def _tick(self, moment: float) -> None:
        self._send(moment)
        if self._ledger.unsent_s <= READ_AHEAD_S:
            self._wants_audio.notify()
        if self.unheard and self.unheard[0].end is not None:
            self._settle_until(self._ledger.played(moment - MARK_S))

    def _send(self, moment: float) -> None:
        if self._line.congested:
            return
        gap_s, sent = self._ledger.gap_s(moment), self._ledger.sent
        if items := self._ledger.release(moment):
            self._line.send(items)
            if gap_s and self._ledger.sent > sent:
                self._observer.on_gap(gap_s)

    def _settle_until(self, position: int) -> None:
        while self.unheard and (end := self.unheard[0].end) is not None and end <= position:
            self.unheard.popleft().settle(end, self._ledger.confirmed)
            self._progressed.notify()
        if not self.unheard:
            self._clock.unsubscribe(self._tick)
