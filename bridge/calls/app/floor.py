import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from bridge import limits
from bridge.calls.app.messages import MOST_LOOPS, Error, Interrupt, Message, Play, Played
from bridge.calls.app.recordings import Recordings
from bridge.calls.app.turns import Reply, Turn
from bridge.calls.call import Call
from bridge.calls.playout.utterance import Heard, Utterance
from bridge.errors import InputError
from bridge.tasks import Signal, Tasks, now

UNHEARD = Heard([], 0.0, "confirmed", interrupted=True)


class Floor:
    """Passes an app's turns to its call in order, and tells the app how each one ended."""

    def __init__(self, call: Call, recordings: Recordings, send: Callable[[Message], None]) -> None:
        self._call = call
        self._recordings = recordings
        self._send = send
        self._tasks = Tasks()
        self._turns: dict[Turn, asyncio.Task[None]] = {}  # each with the task that queues it
        self._in_order = asyncio.Lock()
        self._latest_recording: Utterance | None = None
        self._clearing = False
        self._settled = Signal()
        self._settled_at = self._spoke_at = now()

    @property
    def busy_at(self) -> float:
        """When there was last something to say or play."""
        return now() if self._turns else self._settled_at

    @property
    def spoke_at(self) -> float:
        """The same, leaving out music and whatever is stuck behind it."""
        first = next(iter(self._turns), None)
        return now() if first and not first.is_music else self._spoke_at

    def say(self, reply: Reply) -> None:
        self._add(reply, partial(self._say, reply))

    def play(self, cue: Play) -> None:
        turn = Turn(cue)
        self._add(turn, partial(self._play, turn, cue))

    def clear(self) -> None:
        self._clear_phone()
        for turn in list(self._turns):
            self._settle(turn, UNHEARD)

    def preempt(self) -> None:
        """Only the latest turn can be preemptible."""
        if (latest := next(reversed(self._turns), None)) and latest.cue.preemptible:
            self._drop(latest)

    def on_key(self) -> None:
        """The call has dropped what it held. This drops a turn that was still on its way."""
        first = next(iter(self._turns), None)
        if first and first.cue.interruptible and not first.utterance:
            self._on_heard(first, None, UNHEARD)

    async def finish(self) -> None:
        """Stop the music, and wait until all else has been heard."""
        for turn in list(self._turns):
            turn.end()
            if turn.is_music:
                self._drop(turn)
        while self._turns:
            await self._settled.wait()

    async def aclose(self) -> None:
        await self._tasks.aclose()

    def _drop(self, turn: Turn) -> None:
        """For music and what is preemptible, which never share the phone with another turn."""
        if turn.utterance:
            self._clear_phone()
        if not turn.over:
            self._settle(turn, UNHEARD)

    def _clear_phone(self) -> None:
        self._clearing = True
        self._call.clear()
        self._clearing = False

    def _add(self, turn: Turn, queue: Callable[[], Awaitable[None]]) -> None:
        self.preempt()
        chars = sum(each.chars for each in self._turns)
        if len(self._turns) >= limits.QUEUED_UTTERANCES or chars >= limits.QUEUED_CHARS:
            turn.close(cut_off=True)
            raise InputError("Too much speech is already queued on this call")
        self._turns[turn] = self._tasks.spawn(self._take(turn, queue))

    async def _take(self, turn: Turn, queue: Callable[[], Awaitable[None]]) -> None:
        try:
            async with self._in_order:
                await queue()
        except InputError as error:
            self._send(Error(str(error)))
            self._settle(turn, UNHEARD)
        except Exception as error:
            self._call.on_failure(error)

    async def _say(self, reply: Reply) -> None:
        if reply.cue.preemptible:
            await self._call.until_quiet()
        utterance = self._call.say(None, voice=reply.voice, interruptible=reply.cue.interruptible)
        assert utterance.narration
        reply.begin(utterance.narration.script)
        self._follow(reply, utterance)

    async def _play(self, turn: Turn, cue: Play) -> None:
        audio = await self._recordings.fetch(cue.source)
        if turn.is_music:
            await self._call.until_quiet()
        turn.repeats = True
        for _ in range(cue.loop or MOST_LOOPS):
            # One plays while the next waits: enough for no gap, and a bound on memory.
            earlier = self._latest_recording
            self._latest_recording = self._call.play(
                audio, interruptible=cue.interruptible, music=turn.is_music
            )
            self._follow(turn, self._latest_recording)
            if earlier:
                await earlier.finished()
        turn.repeats = False
        if turn.utterance and turn.utterance.heard:  # so short that it ended with the one before
            self._settle(turn, turn.utterance.heard)
        elif turn.is_music:
            await self._call.until_quiet()  # the next turn stays off the phone until then

    def _follow(self, turn: Turn, utterance: Utterance) -> None:
        turn.utterance = utterance
        utterance.on_heard.append(partial(self._on_heard, turn, utterance))

    def _on_heard(self, turn: Turn, utterance: Utterance | None, heard: Heard) -> None:
        if turn.over or self._call.ending:
            return
        turn.seconds += heard.seconds
        if not heard.interrupted:
            if utterance is turn.utterance and not turn.repeats:
                self._settle(turn, heard)
        elif self._clearing:
            self._settle(turn, heard)
        else:
            self._send(Interrupt(" ".join(heard.words), round(turn.seconds * 1000)))
            self._settle(turn, heard)
            for each in [each for each in self._turns if each.cue.interruptible]:
                self._settle(each, UNHEARD)

    def _settle(self, turn: Turn, heard: Heard) -> None:
        turn.close(cut_off=heard.interrupted)
        self._turns.pop(turn).cancel()
        words, duration_ms = " ".join(heard.words), round(turn.seconds * 1000)
        self._send(Played(turn.cue.id, words, duration_ms, heard.interrupted, heard.certainty))
        self._settled_at = now()
        if not turn.is_music:
            self._spoke_at = now()
        self._settled.notify()
