"""What the rest of the bridge knows about an engine."""

import math
from collections.abc import AsyncGenerator, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from msgspec import Struct

from bridge.audio.formats import Format
from bridge.errors import BridgeError, InputError


class EngineError(BridgeError):
    """This attempt failed, and another may work."""


class Busy(EngineError):
    """The engine is healthy but full."""


class Refused(EngineError):
    """Asking again won't help: a bad key, no credit, or a request that the engine won't take."""


class BadRequest(Refused):
    """The engine won't take this request, which says nothing about the next."""


class UnknownVoice(InputError):
    def __init__(self, voice: str, valid: Iterable[str], hint: str = "") -> None:
        self.voice = voice
        self.valid = sorted(valid)
        cause = f"Unknown voice {voice[:80]!r}{hint and f' ({hint})'}"
        super().__init__(f"{cause}. Valid voices: {', '.join(self.valid)}")


class Voice(NamedTuple):
    """Everything that affects the sound, apart from the text and the format."""

    engine: str
    name: str
    locale: str  # such as "en-US" or "kk"
    temperature: float | None = None
    speed: float | None = None
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.engine}:{self.name}"


@dataclass(slots=True)
class Urgency:
    """When the listener will run out of audio. It moves up if a hungrier listener joins."""

    due: float = math.inf  # never, for pre-rendering


@dataclass(frozen=True, slots=True)
class Request:
    text: str  # one sentence, already as it is to be said
    voice: Voice
    format: Format  # a wish: each `Audio` says what really came
    urgency: Urgency = field(default_factory=Urgency)
    stored: bool = False  # it will be kept, so quality counts for more than speed


class Sent:
    """The wait for a turn is over and the text is going to the engine, which will bill it."""


class Audio(NamedTuple):
    data: bytes  # may end in the middle of a sample
    format: Format


class Word(Struct, frozen=True, array_like=True, gc=False):
    """Stored with prompts, as an array. There are too many for the collector to walk."""

    text: str
    start_s: float
    end_s: float


Event = Sent | Audio | Word


@dataclass(frozen=True, slots=True)
class KeyStatus:
    label: str  # "key 1", never the key
    problem: str | None
    slots: int
    slots_in_use: int


class Engine(Protocol):
    name: str
    first_audio_s: float  # a healthy engine has begun to answer by then
    patience_s: float  # worth waiting when no other voice can step in
    reroutes: bool  # a retry takes another connection, so a slow attempt is worth giving up
    catalog: Mapping[str, str] | None  # voice name to locale, the default first; None until read
    locale: str  # assumed for a voice while the catalog is unread

    async def start(self) -> None:
        """Raise `SetupError` if a key is rejected. An unreachable engine is no error here."""

    async def aclose(self) -> None: ...

    def synthesize(self, request: Request) -> AsyncGenerator[Event, None]:
        """Make one attempt: `Sent`, then audio and word times in any order.

        Ending means that the audio is whole. Anything else raises `EngineError` or `UnknownVoice`.
        Deadlines, retries and conversion are the caller's work.
        """

    def keys(self) -> list[KeyStatus]: ...
