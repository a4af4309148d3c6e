"""Kova's frames, records and errors. No I/O."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from bridge import limits
from bridge.audio.formats import HIGHEST_RATE, LOWEST_RATE, Encoding, Format
from bridge.engines.base import BadRequest, Busy, EngineError, Refused, Request, UnknownVoice, Word

T = TypeVar("T")


class KeyRejected(Refused):
    def __init__(self) -> None:
        super().__init__("Kova rejected the key")


class OutOfCredit(Refused):
    def __init__(self) -> None:
        super().__init__("the Kova account is out of credit")


class Full(Busy):
    def __init__(self) -> None:
        super().__init__("Kova has no free slot for the key: something else is using it")


class SocketFull(Full):
    """Said on an open socket, which shows that being open doesn't give it a slot."""


class Times(Struct, gc=False):
    words: list[str] = []
    start_seconds: list[float] = []
    end_seconds: list[float] = []

    def timed_words(self) -> Iterator[Word]:
        return map(Word, self.words, self.start_seconds, self.end_seconds)


class Echo(Struct, gc=False):
    encoding: Encoding
    sample_rate: int

    def __post_init__(self) -> None:
        if not LOWEST_RATE <= self.sample_rate <= HIGHEST_RATE:
            raise ValueError("sample_rate is out of range")


class Started(Struct, gc=False):
    response_format: Echo

    @property
    def format(self) -> Format:
        return Format(self.response_format.encoding, self.response_format.sample_rate)


class Frame(Struct, gc=False):
    """Any frame from the socket. Its kind is told by which field is present."""

    context_id: str | None = None
    context_started: Started | None = None
    audio_chunk: bytes | None = None
    timestamps: Times | None = None
    flush_completed: bool = False
    flush_id: str | None = None
    context_closed: bool = False
    error: str | None = None


class Record(Times):
    """One record of the HTTP stream."""

    type: str | None = None
    audio_chunk: bytes = b""


class Speakers(Struct):
    speaker_ids: list[str]


class ErrorBody(Struct):
    voice: str = ""
    valid_voices: list[str] | None = None


FRAMES = msgspec.json.Decoder(Frame)
RECORDS = msgspec.json.Decoder(Record)
SPEAKERS = msgspec.json.Decoder(Speakers)
ERRORS = msgspec.json.Decoder(ErrorBody)
UNKNOWN_CONTEXT = "unknown context_id: "


def decode(decoder: msgspec.json.Decoder[T], data: bytes | str) -> T:
    try:
        return decoder.decode(data)
    except (ValueError, RecursionError):
        raise EngineError("Kova sent something that its contract doesn't allow") from None


def options(request: Request) -> dict[str, Any]:
    encoding, rate = request.format
    return {
        "timestamps": True,
        "temperature": request.voice.temperature,
        "response_format": {"encoding": encoding, "sample_rate": rate},
    }


def stream_body(request: Request) -> bytes:
    return msgspec.json.encode(
        {"text": request.text, "voice": request.voice.name} | options(request)
    )


def opening_frames(context_id: str, request: Request) -> list[bytes]:
    """Open a context and speak one sentence in it. The context's id names its flush too."""
    start = {"voice_id": request.voice.name, "model_id": "default"} | options(request)
    return [
        msgspec.json.encode({"start_context": start, "context_id": context_id}),
        msgspec.json.encode({"send_text": request.text, "context_id": context_id}),
        msgspec.json.encode({"flush": True, "flush_id": context_id, "context_id": context_id}),
    ]


def closing_frame(context_id: str) -> bytes:
    return msgspec.json.encode({"close_context": True, "context_id": context_id})


def frame_error(message: str) -> Exception:
    """What an `error` frame means. Its words are dropped, since they can quote our text."""
    if message.startswith("invalid frame"):
        return BadRequest("Kova called our frame invalid")
    # A caller who talks about an API key must not get ours benched.
    cause = re.split(r"['\"]", message, maxsplit=1)[0]
    if re.search(r"(?i)unknown.voice", cause):
        voice = re.search(r"['\"]([^'\"]*)", message)
        return UnknownVoice(
            voice[1] if voice else "", re.findall(r"[\w-]+", message.rpartition(":")[2])
        )
    if re.search(r"(?i)insufficient.credit", cause):
        return OutOfCredit()
    if re.search(r"(?i)api.key", cause):
        return KeyRejected()
    if re.search(r"(?i)rate.limit|concurren", cause):
        return SocketFull()
    return EngineError("Kova answered with an error frame")


def status_error(status: int, body: bytes) -> Exception:
    match status:
        case 401:
            return KeyRejected()
        case 402:
            return OutOfCredit()
        case 429:
            return Full()
        case 422:
            error = decode(ERRORS, body)
            if error.valid_voices is not None:
                return UnknownVoice(error.voice, error.valid_voices)
            return BadRequest("Kova called our request invalid")
    return EngineError(f"Kova answered with HTTP {status}")


class RecordReader:
    """Cuts the HTTP stream into records, however it is chunked."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, data: bytes) -> Iterator[Record]:
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._extend(end)
            line = bytes(self._partial).strip()
            self._partial.clear()
            if line:
                record = decode(RECORDS, line.removeprefix(b"data: "))
                if record.type in (None, "error"):
                    raise EngineError("Kova's stream held something other than speech")
                yield record
        self._extend(rest)

    def finish(self) -> None:
        if self._partial.strip():
            raise EngineError("Kova's stream ended inside a record")

    def _extend(self, part: bytes) -> None:
        self._partial += part
        if len(self._partial) > limits.ENGINE_FRAME_BYTES:
            raise EngineError("Kova sent a record that is too large")
