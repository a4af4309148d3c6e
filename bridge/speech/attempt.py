"""One try at a sentence, under deadlines that follow how much audio its listener has left."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from bridge import limits
from bridge.audio.convert import Converter
from bridge.engines.base import Audio, Busy, Engine, EngineError, Request, Sent, Word
from bridge.speech.take import Take
from bridge.tasks import now

QUEUE_S = 0.3  # the wait for a slot when another voice could speak instead
LONG_QUEUE_S = 120.0
STALL_S = 0.5
RECOVERY_S = 1.5  # a retry and then the fallback voice fit in this
SHORTEST_LETTER_S = 0.025
SHORTEST_WORD_S = 0.08
OVERSHOOT_S = 0.15  # word times are not exact
CHECK_S = 0.25
GRACE_S = 0.02  # lets audio be read that arrived while the loop itself was held up


class Late(EngineError):
    """A deadline passed."""


class Crowded(Busy):
    """No slot came free in time."""


class Attempt:
    def __init__(self, engine: Engine, take: Take, first_audio_s: float | None) -> None:
        """With no `first_audio_s`, it waits for as long as the engine is worth waiting for."""
        self._engine = engine
        self._take = take
        self._first_audio_s = first_audio_s
        self._offset_s = take.seconds
        self._began_at = now()
        self._sent_at: float | None = None
        self._first_at: float | None = None
        self._expected_at = 0.0
        self._overdue = False

    async def run(self, request: Request, on_sent: Callable[[], None]) -> None:
        try:
            async with asyncio.timeout(None) as timeout:
                self._watch(timeout)
                try:
                    await self._receive(request, on_sent)
                finally:
                    self._check.cancel()
        except TimeoutError:
            if self._sent_at is None:
                raise Crowded(f"{self._engine.name} had no free slot in time") from None
            failure = "gave no audio in time" if self._first_at is None else "stalled"
            raise Late(f"{self._engine.name} {failure}") from None
        if self._take.seconds == self._offset_s:
            raise EngineError(f"{self._engine.name} gave no audio")
        if self._ended_early():
            raise EngineError(f"{self._engine.name} stopped before the end of the sentence")
        self._take.estimate_words(self._offset_s)

    def _ended_early(self) -> bool:
        """Whether the engine's own word times outrun its audio, or leave no room for the rest."""
        take = self._take
        if not take.words or take.words[-1].end_s <= self._offset_s:
            return False
        if take.words[-1].start_s > take.seconds + OVERSHOOT_S:
            return True
        lengths = filter(None, (sum(map(str.isalnum, word)) for word in take.unsaid.split()))
        needed_s = sum(max(letters * SHORTEST_LETTER_S, SHORTEST_WORD_S) for letters in lengths)
        return needed_s > 0 and take.seconds - take.words[-1].end_s < needed_s

    async def _receive(self, request: Request, on_sent: Callable[[], None]) -> None:
        take, converter = self._take, None
        async with aclosing(self._engine.synthesize(request)) as events:
            async for event in events:
                if isinstance(event, Word):
                    take.add_word(event, self._offset_s)
                elif isinstance(event, Audio):
                    converter = converter or Converter(event.format, take.format)
                    await self._add(event, converter)
                elif isinstance(event, Sent):
                    self._sent_at = now()
                    on_sent()
        if converter:
            take.add(converter.flush())

    async def _add(self, audio: Audio, converter: Converter) -> None:
        if not audio.data:
            return
        take, seconds = self._take, audio.format.seconds(len(audio.data))
        if take.seconds + seconds > limits.SENTENCE_S:
            raise EngineError(f"{self._engine.name} sent far too much audio for one sentence")
        arrived_at = now()
        self._first_at = self._first_at or arrived_at
        # The next chunk is expected within this one's length, and no slower than real time.
        played_out_at = self._first_at + take.seconds - self._offset_s + seconds
        self._expected_at = min(arrived_at + max(STALL_S, seconds), played_out_at + STALL_S)
        # An engine may send a whole sentence at once: convert it a second at a time.
        step = audio.format.rate * audio.format.sample_bytes
        for start in range(0, len(audio.data), step):
            if start:
                await asyncio.sleep(0)
            take.add(converter.feed(audio.data[start : start + step]))

    def _deadline(self) -> float:
        take = self._take
        if self._sent_at is None:
            if take.can_fall_back:
                wanted = max(self._began_at + QUEUE_S, take.dry_at - QUEUE_S)
            else:
                wanted = max(self._began_at, take.dry_at) + 2 * self._engine.patience_s
            return min(wanted, self._began_at + LONG_QUEUE_S)
        latest = max(self._sent_at, self._expected_at) + self._engine.patience_s
        if self._first_audio_s is None:
            return latest
        expected = self._expected_at or self._sent_at + self._first_audio_s
        return min(max(expected, take.dry_at - RECOVERY_S), latest)

    def _watch(self, timeout: asyncio.Timeout) -> None:
        """Look now and then, which costs less than moving a timer at every chunk."""
        left_s = self._deadline() - now()
        if left_s <= 0 and self._overdue:
            timeout.reschedule(0)
            return
        self._overdue = left_s <= 0
        wait_s = GRACE_S if self._overdue else min(max(left_s, 0.001), CHECK_S)
        self._check = asyncio.get_running_loop().call_later(wait_s, self._watch, timeout)
