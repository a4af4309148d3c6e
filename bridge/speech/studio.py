import asyncio
from collections.abc import Mapping
from contextlib import aclosing

from bridge.audio.formats import Format
from bridge.audio.loudness import amplify
from bridge.engines.base import Busy, Engine, EngineError, Urgency, Voice
from bridge.errors import BridgeError
from bridge.metrics import Metrics
from bridge.speech.cache import Cache
from bridge.speech.levels import Levels
from bridge.speech.retries import Retrier
from bridge.speech.take import Take
from bridge.speech.voices import Speaker
from bridge.tasks import Tasks

Order = tuple[str, Speaker, Format]


class Studio:
    """Makes each sentence once, for all who want it, with the fallback voice if need be."""

    def __init__(self, engines: Mapping[str, Engine], cache: Cache, metrics: Metrics) -> None:
        self._cache = cache
        self._metrics = metrics
        self._levels = Levels()
        self._tasks = Tasks()
        self._running: dict[Order, tuple[Take, asyncio.Task[None]]] = {}
        self.retriers = {
            name: Retrier(each, metrics, self._tasks) for name, each in engines.items()
        }

    async def aclose(self) -> None:
        await self._tasks.aclose()

    def join(self, text: str, speaker: Speaker, format: Format, due: float) -> Take:
        """The take for a sentence: kept, under way or begun now. `leave` it afterwards."""
        order = text, speaker, format
        if (take := self._cache.get((text, speaker.voice, format))) is None:
            if order not in self._running:
                take = Take(text, speaker, format, Urgency(due))
                self._running[order] = take, self._tasks.spawn(self._make(take))
            take, _ = self._running[order]
            take.urgency.due = min(take.urgency.due, due)
        take.listeners += 1
        return take

    def leave(self, take: Take) -> None:
        """A take that nobody wants is dropped, unless it is paid for and so worth keeping."""
        take.listeners -= 1
        if not (take.listeners or take.paid or take.done or take.error):
            _, making = self._running.pop((take.text, take.speaker, take.format))
            making.cancel()

    async def _make(self, take: Take) -> None:
        try:
            await self._fill(take)
        except Exception as error:
            take.finish(error)
            if not isinstance(error, BridgeError):
                raise
        else:
            take.finish()
            if take.unbroken:
                self._cache.keep(take)
        finally:
            if take.done or take.error:
                del self._running[take.text, take.speaker, take.format]

    async def _fill(self, take: Take) -> None:
        voice, fallback = take.speaker
        if fallback and self.retriers[voice.engine].health.problem:
            await self._fall_back(take, fallback)
            return
        try:
            await self._record(take)
        except EngineError as error:
            if not (fallback and take.listeners):
                raise
            error.__traceback__ = None  # as in `Retrier.fill`
            was_busy = isinstance(error, Busy)
        else:
            return
        try:
            await self._fall_back(take, fallback)
        except EngineError:
            if not was_busy:
                raise
            # The engine is only full, and a wait for it is better than an apology.
            take.break_off()
            take.can_fall_back = False
            await self._record(take)

    async def _record(self, take: Take) -> None:
        voice = take.speaker.voice
        try:
            await self.retriers[voice.engine].fill(take)
        finally:
            self._levels.observe(voice, take.chunks, take.format)

    async def _fall_back(self, take: Take, fallback: Voice) -> None:
        """Say the rest with a take of the fallback's own, which is shared and cached like any."""
        voice, offset_s = take.speaker.voice, take.seconds
        self._metrics.failovers.labels(voice.engine, "fallback").inc()
        take.source, take.unbroken = "fallback", False
        rest = self.join(take.unsaid, Speaker(fallback), take.format, take.dry_at)
        try:
            gain = None
            async with aclosing(rest.follow()) as chunks:
                async for chunk in chunks:
                    gain = gain or self._levels.gain(fallback, voice, chunk, take.format)
                    take.add(amplify(chunk, take.format, gain))
        finally:
            self.leave(rest)
        for word in rest.words:
            take.add_word(word, offset_s)
