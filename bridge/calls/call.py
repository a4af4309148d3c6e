import asyncio
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

import structlog
from msgspec.structs import replace

from bridge import limits
from bridge.audio.formats import PHONE
from bridge.calls.keypad import Keypad
from bridge.calls.plan import Ending, Outcome, Plan
from bridge.calls.playout.clock import Clock
from bridge.calls.playout.line import Line
from bridge.calls.playout.player import Player
from bridge.calls.playout.utterance import Heard, Utterance
from bridge.calls.records import Record, Speaking
from bridge.errors import BridgeError, InputError
from bridge.metrics import Metrics
from bridge.speech.script import OPENING_CHARS
from bridge.speech.speech import Speech
from bridge.tasks import Tasks

log = structlog.get_logger()

Drive = Callable[["Call"], Awaitable[Ending]]
# Where words may be kept: authored ones in the store, run-time ones in memory, secret ones nowhere.
Wording = Literal["authored", "run-time", "secret"]


@dataclass(frozen=True)
class Exchange:
    """What all calls share."""

    speech: Speech
    clock: Clock
    metrics: Metrics
    lead_s: float


class Call:
    """One stream of a phone call. A driver says what happens; a carrier reports keys and marks."""

    def __init__(
        self,
        exchange: Exchange,
        line: Line,
        plan: Plan,
        record: Record,
        on_change: Callable[["Call"], None],
    ) -> None:
        self.line = line
        self.plan = plan
        self.record = record
        self.keypad = Keypad()
        self.voice = plan.voice
        self.decided: Ending | None = None  # a driver sets it if it has last words still to queue
        self.ending: Ending | None = None
        self._exchange = exchange
        self._on_change = on_change
        # With no cycle, a call is freed when it ends and not by a collection, which pauses all.
        self._player = Player(line, exchange.clock, exchange.lead_s, weakref.proxy(self))
        self._secret: set[Utterance] = set()
        self._tasks = Tasks()
        self._driving: asyncio.Task[None] | None = None
        self._over = asyncio.Event()

    def say(
        self,
        text: str | None,
        *,
        voice: str | None = None,
        interruptible: bool = True,
        wording: Wording = "run-time",
    ) -> Utterance:
        """Queue speech. With no `text`, write tokens to `utterance.narration.script`."""
        speech = self._exchange.speech
        speaker = speech.voices.resolve(voice or self.voice)
        narration = speech.narrate(text, speaker, PHONE, self.plan.kind)
        return self._queue(Utterance(narration, interruptible=interruptible), wording)

    def play(
        self, recording: bytes, *, interruptible: bool = True, music: bool = False
    ) -> Utterance:
        utterance = Utterance(recording, interruptible=interruptible, music=music)
        return self._queue(utterance, "authored")

    def clear(self) -> None:
        self._player.clear()

    def changed(self) -> None:
        """Have the plan and the record saved soon."""
        self._on_change(self)

    async def until_quiet(self) -> None:
        """Wait until all that is queued has been heard or interrupted."""
        await self._player.until_quiet()

    def finish(self, ending: Ending) -> None:
        """Hang up or transfer, once what is queued has been heard."""
        if self._stop_driving(ending):
            for utterance in self._player.unheard:
                if utterance.narration:
                    utterance.narration.script.end(whole=False)
            self._tasks.spawn(self._end_when_quiet())

    def drop(self, outcome: Outcome) -> None:
        """End at once. An ending that was decided stands, but not a transfer of one who left."""
        ending = self.decided or Ending(outcome)
        if outcome is Outcome.LEFT and ending.number and self._player.unheard:
            ending, self.ending = Ending(outcome), None
        self._stop_driving(ending)
        self._over.set()

    def snapshot(self) -> Record:
        speaking = None
        if (unheard := self._player.unheard) and (narration := unheard[0].narration):
            words = [] if unheard[0] in self._secret else [word.text for word in narration.words()]
            heard = len(unheard[0].words_until(self._player.position))
            speaking = Speaking(words, min(heard, len(words)))
        return replace(self.record, speaking=speaking)

    async def run(self, drive: Drive) -> Ending:
        if self.ending is None:
            self._driving = self._tasks.spawn(self._drive(drive))
        too_long = asyncio.get_running_loop().call_later(limits.CALL_S, self.drop, Outcome.HANGUP)
        try:
            await self._over.wait()
        finally:
            too_long.cancel()
            self.drop(Outcome.LOST)
            await self._player.aclose()
            await self._tasks.aclose()
        assert self.ending is not None
        return self.ending

    def on_key(self, key: str) -> None:
        if self.keypad.press(key):
            self._player.barge_in()

    def on_mark(self, name: str) -> None:
        self._player.on_mark(name)

    def on_gap(self, seconds: float) -> None:
        self._exchange.metrics.gaps.inc()
        self.record.note("gap", seconds=round(seconds, 3))

    def on_first_audio(self, utterance: Utterance) -> None:
        if (narration := utterance.narration) and narration.first_audio:
            seconds, source = narration.first_audio
            self.record.note("first_audio", seconds=round(seconds, 4), detail=source)

    def on_failure(self, error: Exception) -> None:
        if isinstance(error, BridgeError):
            log.error("a call can't go on", cause=str(error))
            self.record.note("error", detail=str(error))
        else:
            log.error("a call crashed", exc_info=error)
            self.record.note("error", detail="an internal error")
        self.finish(Ending(Outcome.FAILED))

    def _queue(self, utterance: Utterance, wording: Wording) -> Utterance:
        if self.ending:
            raise InputError("The call is ending")
        self._player.add(utterance)
        if wording == "secret":
            self._secret.add(utterance)
        utterance.on_heard.append(lambda heard: self._note_heard(utterance, heard, wording))
        return utterance

    def _note_heard(self, utterance: Utterance, heard: Heard, wording: Wording) -> None:
        self._secret.discard(utterance)
        narration = utterance.narration
        if narration and narration.fell_back:
            self.record.note("failover", detail=str(narration.speaker.fallback))
        shown = narration if wording != "secret" else None
        self.record.note(
            "said" if narration else "played",
            text=shown.script.opening if shown else None,
            heard=" ".join(heard.words)[:OPENING_CHARS] if shown else None,
            words_heard=len(heard.words),
            seconds=round(heard.seconds, 2),
            certainty=heard.certainty,
            interrupted=heard.interrupted,
            authored=wording == "authored",
        )

    async def _drive(self, drive: Drive) -> None:
        try:
            self.finish(await drive(self))
        except Exception as error:
            self.on_failure(error)

    def _stop_driving(self, ending: Ending) -> bool:
        if self.ending:
            return False
        self.ending = self.decided = ending
        if self._driving and self._driving is not asyncio.current_task():
            self._driving.cancel()
        return True

    async def _end_when_quiet(self) -> None:
        await self._player.finish()
        self._over.set()
