from collections.abc import Iterator, Mapping

from bridge import limits
from bridge.audio.formats import Format
from bridge.engines.base import Engine
from bridge.metrics import Metrics
from bridge.settings import Settings
from bridge.speech.cache import Cache
from bridge.speech.narration import Narration
from bridge.speech.prompts import Prompts
from bridge.speech.script import SLICE_CHARS, Script
from bridge.speech.studio import Studio
from bridge.speech.voices import Speaker, Voices
from bridge.store.base import Store
from bridge.text import Lexicon, Reader, Segment, Sentence, read


class Speech:
    """The one way from text to audio."""

    def __init__(
        self,
        settings: Settings,
        engines: Mapping[str, Engine],
        voices: Voices,
        store: Store,
        metrics: Metrics,
    ) -> None:
        cache = Cache(settings.cache_mb * limits.MB)
        self._lexicon = Lexicon(settings.config.lexicon)
        self._metrics = metrics
        self._studio = Studio(engines, cache, metrics)
        self.engines = engines
        self.voices = voices
        self.prompts = Prompts(store, self._studio, cache)

    async def aclose(self) -> None:
        await self._studio.aclose()

    def narrate(
        self, text: str | None, speaker: Speaker, format: Format, entrance: str
    ) -> Narration:
        """With no `text`, write to the narration's script as tokens come, and end it."""
        script = Script(Reader(speaker.voice.locale, self._lexicon))
        if text is not None:
            script.write(text)
            script.end()
        return Narration(script, speaker, format, entrance, self._studio, self._metrics)

    def segments(self, text: str, speaker: Speaker) -> Iterator[Segment]:
        """What the engine would get."""
        return read(text, speaker.voice.locale, self._lexicon)

    def prefetch(self, text: str, speaker: Speaker, format: Format, due: float) -> None:
        """Have the opening sentence of `text` ready by `due`."""
        for segment in self.segments(text[:SLICE_CHARS], speaker):
            if isinstance(segment, Sentence):
                self._studio.join(segment.text, speaker, format, due)  # never left, so it finishes
                return

    def problem(self, engine: str) -> str | None:
        """Why an engine is set aside, if it is."""
        return self._studio.retriers[engine].health.problem

    def update_gauges(self) -> None:
        for name, engine in self.engines.items():
            keys = engine.keys()
            self._metrics.engine_up.labels(name).set(self.problem(name) is None)
            self._metrics.keys_benched.labels(name).set(sum(bool(key.problem) for key in keys))
            self._metrics.slots.labels(name).set(sum(key.slots for key in keys))
            self._metrics.slots_in_use.labels(name).set(sum(key.slots_in_use for key in keys))
