"""Kova's HTTP contract, over any engine."""

import asyncio
import io
from base64 import b64encode
from contextlib import aclosing

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from bridge import limits
from bridge.engines.base import UnknownVoice
from bridge.speech.encoding import PIECE_BYTES, Chunks, Encoders, Output
from bridge.speech.narration import Narration
from bridge.speech.sizes import seconds_within_limit, within_limit
from bridge.speech.speech import Speech
from bridge.tasks import now
from bridge.web import access
from bridge.web.bodies import Json, read_json
from bridge.web.services import services_of
from bridge.web.streamed import Streamed
from bridge.web.tts_request import SpeechRequest

AHEAD = 3  # sentences
# A long body gives way to live callers. A short one may have its own caller waiting, at Ultravox.
SLACK_S_PER_CHAR = 0.005
MOST_SLACK_S = 3


class Timestamps(msgspec.Struct):
    words: list[str] = []
    start_seconds: list[float] = []
    end_seconds: list[float] = []

    def add_from(self, narration: Narration, skip: int) -> None:
        for word in narration.words(skip):
            self.words.append(word.text)
            self.start_seconds.append(round(word.start_s, 3))
            self.end_seconds.append(round(word.end_s, 3))


class TimestampsEvent(Timestamps, tag="timestamps"):
    pass


class AudioEvent(msgspec.Struct, tag="audio"):
    audio_chunk: bytes


async def whole(request: Request) -> Response:
    services = services_of(request)
    asked = await read_json(request, SpeechRequest, limits.JSON_BYTES, strict=False)
    narration, output = narrate(asked, services.speech)
    rehearsal, _ = narrate(asked, services.speech)
    seconds = await seconds_within_limit(rehearsal.script, output.format)
    body = one_object(narration, output, services.encoders, timed=asked.timestamps)
    return Streamed(services.whole_answers.hold(body, seconds, output.format), "application/json")


async def stream(request: Request) -> Response:
    services = services_of(request)
    asked = await read_json(request, SpeechRequest, limits.JSON_BYTES, strict=False)
    narration, output = narrate(asked, services.speech)
    body = records(narration, output, services.encoders, timed=asked.timestamps)
    return Streamed(body, "text/plain")


async def speakers(request: Request) -> Response:
    return Json({"speaker_ids": list(services_of(request).speech.voices.listing())})


def narrate(asked: SpeechRequest, speech: Speech) -> tuple[Narration, Output]:
    output, temperature = asked.output(), asked.checked_temperature()
    if not asked.voice:  # elsewhere it means the default voice
        raise UnknownVoice(asked.voice, speech.voices.listing())
    speaker = speech.voices.resolve(asked.voice)
    if temperature is not None:
        speaker = speaker._replace(voice=speaker.voice._replace(temperature=temperature))
    return speech.narrate(asked.text, speaker, output.format, "api"), output


async def one_object(
    narration: Narration, output: Output, encoders: Encoders, *, timed: bool
) -> Chunks:
    """Nothing is sent until all is made, so that any failure is still an error status."""
    file, times = io.BytesIO(), Timestamps()
    due = now() + min(narration.script.chars * SLACK_S_PER_CHAR, MOST_SLACK_S)

    async def samples() -> Chunks:
        async with aclosing(narration.clip(due=due, ahead=AHEAD)) as chunks:
            async for chunk in chunks:
                yield chunk
                times.add_from(narration, len(times.words))  # all at once, they'd hold the loop
        times.add_from(narration, len(times.words))

    await encoders.write(within_limit(samples(), output.format), output, file)
    file.seek(0)
    yield b'{"audio":"'
    while piece := file.read(PIECE_BYTES // 3 * 3):  # threes encode with no padding
        yield b64encode(piece)
        await asyncio.sleep(0)
    yield b'","timestamps":%b}' % msgspec.json.encode(times) if timed else b'"}'


async def records(
    narration: Narration, output: Output, encoders: Encoders, *, timed: bool
) -> Chunks:
    words_sent = 0

    def new_times() -> bytes:
        nonlocal words_sent
        event = TimestampsEvent()
        if timed:
            event.add_from(narration, words_sent)
        words_sent += len(event.words)
        return record(event) if event.words else b""

    async with aclosing(encoders.stream(narration.clip(), output)) as chunks:
        async for chunk in chunks:
            yield record(AudioEvent(chunk)) + new_times()
    yield new_times()


def record(event: AudioEvent | TimestampsEvent) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(event)


routes = [
    access.route("/v1/tts", ["POST"], access.token, whole),
    access.route("/v1/tts/stream", ["POST"], access.token, stream),
    access.route("/v1/tts/speakers", ["GET"], access.token, speakers),
]
