import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from time import perf_counter

from bridge.audio.formats import Format
from bridge.engines.base import Word
from bridge.metrics import Metrics
from bridge.speech.script import Script
from bridge.speech.studio import Studio
from bridge.speech.take import Take
from bridge.speech.voices import Speaker
from bridge.tasks import now
from bridge.text import Pause, Sentence

SEGMENT_END = b""
CHARS_PER_S = 18  # fast speech, so that a sentence's length is not overestimated
MOST_PAUSES_AHEAD = 8
NOTHING_TO_SAY_S = 0.1


class Narration:
    """One utterance on its way from text to audio, with synthesis a sentence ahead."""

    def __init__(
        self,
        script: Script,
        speaker: Speaker,
        format: Format,
        entrance: str,
        studio: Studio,
        metrics: Metrics,
    ) -> None:
        self.script = script
        self.speaker = speaker
        self.format = format
        self.first_audio: tuple[float, str] | None = None  # how long it took, and its source
        self.fell_back = False
        self._entrance = entrance
        self._studio = studio
        self._metrics = metrics
        self._ahead: deque[Pause | tuple[Sentence, Take]] = deque()
        self._current: tuple[Sentence, Take] | None = None
        self._words: list[Word] = []
        self._offset_s = 0.0
        self._dry_at = self._asked_at = 0.0

    def words(self, skip: int = 0) -> list[Word]:
        """The caller's own tokens whose audio has come, timed from the utterance's start."""
        partial = list(self._timed(*self._current)) if self._current else []
        return self._words[skip:] + partial[max(0, skip - len(self._words)) :]

    async def audio(self, *, due: float = 0.0, ahead: int = 1) -> AsyncGenerator[bytes, None]:
        """Yield whole samples as they come, and `SEGMENT_END` after each sentence or pause.

        `due` is when the listener will need the first of it. Closing this stops the synthesis of
        whatever has not gone to an engine.
        """
        self._dry_at = due
        try:
            while await self._next_is_ready():
                segment = self._ahead.popleft()
                async with aclosing(self._sound(segment)) as chunks:
                    async for chunk in chunks:
                        self._dry_at = max(self._dry_at, now()) + self.format.seconds(len(chunk))
                        yield chunk
                        self._read_ahead(ahead)
                yield SEGMENT_END
                await asyncio.sleep(0)  # a long run of cached sentences must not hold the loop
        finally:
            while self._ahead:
                if not isinstance(segment := self._ahead.pop(), Pause):
                    self._studio.leave(segment[1])

    async def clip(self, *, due: float = 0.0, ahead: int = 1) -> AsyncGenerator[bytes, None]:
        """The audio alone. Text with nothing to say gives a short silence, never an empty clip."""
        empty = True
        async with aclosing(self.audio(due=due, ahead=ahead)) as chunks:
            async for chunk in chunks:
                if chunk:
                    empty = False
                    yield chunk
        if empty:
            yield self.format.silence(NOTHING_TO_SAY_S)

    async def _next_is_ready(self) -> bool:
        while True:
            self._asked_at = perf_counter()
            self._read_ahead(1)
            if self._ahead or self.script.all_read:
                return bool(self._ahead)
            await self.script.wait()

    def _read_ahead(self, sentences: int) -> None:
        while (
            sum(not isinstance(each, Pause) for each in self._ahead) < sentences
            and len(self._ahead) < sentences + MOST_PAUSES_AHEAD
            and (segment := self.script.poll()) is not None
        ):
            if isinstance(segment, Pause):
                self._ahead.append(segment)
                continue
            due = max(self._dry_at, now())
            if self._current:
                sentence, take = self._current
                due += 0 if take.done else max(0, len(sentence.text) / CHARS_PER_S - take.seconds)
            take = self._studio.join(segment.text, self.speaker, self.format, due)
            self._ahead.append((segment, take))

    async def _sound(self, segment: Pause | tuple[Sentence, Take]) -> AsyncGenerator[bytes, None]:
        if isinstance(segment, Pause):
            if silence := self.format.silence(segment.seconds):
                yield silence
            self._offset_s += self.format.seconds(len(silence))
            return
        _, take = self._current = segment
        try:
            take.urgency.due = min(take.urgency.due, max(self._dry_at, now()))
            reused, take.used = take.used, True
            self._count(take, reused)
            async with aclosing(take.follow()) as chunks:
                async for chunk in chunks:
                    if self.first_audio is None:
                        self.first_audio = perf_counter() - self._asked_at, source(take, reused)
                        self._metrics.first_audio(self._entrance, *self.first_audio)
                    yield chunk
        finally:
            self._words += self._timed(*segment)
            self._current = None
            self._offset_s += take.seconds
            self.fell_back |= take.source == "fallback"
            self._studio.leave(take)

    def _count(self, take: Take, reused: bool) -> None:
        self._metrics.sentences.labels("hit" if reused else "miss").inc()
        if reused:
            self._metrics.saved.labels(take.speaker.voice.engine).inc(len(take.text))

    def _timed(self, sentence: Sentence, take: Take) -> Iterator[Word]:
        """Carry times over from what was said ("five dollars") to what was written ("$5")."""
        spoken, position, end_s = take.whole_words(), 0, 0.0
        for token in sentence.tokens:
            count = token.words
            if position + count > len(spoken):
                return
            start_s = spoken[position].start_s if count else end_s
            position += count
            end_s = spoken[position - 1].end_s if count else end_s
            yield Word(token.written, self._offset_s + start_s, self._offset_s + end_s)


def source(take: Take, reused: bool) -> str:
    return "cache" if reused and take.source == "engine" else take.source
