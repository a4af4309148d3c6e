from collections.abc import AsyncGenerator, Iterable, Mapping

from bridge.engines.base import (
    Audio,
    EngineError,
    Event,
    KeyStatus,
    Request,
    Sent,
    UnknownVoice,
    Urgency,
)
from bridge.engines.piper.child import Child
from bridge.engines.piper.clauses import clauses
from bridge.engines.piper.files import locale_of
from bridge.engines.piper.wire import Order
from bridge.errors import SetupError
from bridge.tasks import now

AT_EASE_S = 2  # a listener with this much audio in hand can wait for a sentence said in one breath


class Piper:
    name = "piper"
    first_audio_s = 5.0
    patience_s = 30.0
    reroutes = False
    locale = "en-US"

    def __init__(self, voices: Iterable[str]) -> None:
        locales = {voice: locale_of(voice) for voice in voices}
        self.catalog: Mapping[str, str] | None = locales
        self._children = {voice: Child(voice) for voice in locales}

    async def start(self) -> None:
        """Nothing is loaded until `warm` or a request asks for it."""

    async def warm(self, name: str, *, progress: bool) -> None:
        """Load a voice, which is downloaded the first time."""
        try:
            await self._child(name).load(progress=progress)
        except EngineError as error:
            raise SetupError(str(error)) from None

    async def aclose(self) -> None:
        for child in self._children.values():
            await child.aclose()

    async def synthesize(self, request: Request) -> AsyncGenerator[Event, None]:
        child = self._child(request.voice.name)
        hurried = not request.stored and request.urgency.due - now() < AT_EASE_S
        urgency, said_s = request.urgency, 0.0
        # A turn for each clause, so that one long sentence keeps nobody else in silence.
        for index, clause in enumerate(clauses(request.text, hurried=hurried)):
            order = Order(clause, request.voice.speed or 1, request.format)
            async with child.turn(urgency) as process:
                if index == 0:
                    yield Sent()
                audio = await child.say(process, order)
            if audio:
                yield Audio(audio, request.format)
            said_s += request.format.seconds(len(audio))
            urgency = Urgency(request.urgency.due + said_s)

    def keys(self) -> list[KeyStatus]:
        return []

    def _child(self, voice: str) -> Child:
        if voice not in self._children:
            raise UnknownVoice(voice, self._children)
        return self._children[voice]
