"""Geko's Kazakh voices, streamed as `wav-frames-v1`."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from dataclasses import dataclass, field

import aiohttp
import msgspec
import structlog

from bridge import limits
from bridge.audio import wav
from bridge.audio.formats import Encoding, Format
from bridge.audio.seams import Seams
from bridge.engines.base import (
    Audio,
    BadRequest,
    EngineError,
    Event,
    KeyStatus,
    Refused,
    Request,
    Sent,
    UnknownVoice,
)
from bridge.engines.http import open_session, reaching, read_at_most
from bridge.engines.turns import Seats
from bridge.tasks import Tasks, backoff, now

log = structlog.get_logger()

NFE_LIVE, NFE_STORED = 16, 32
SLOTS_PER_KEY = 16  # Geko states no limit, so this is ours
KEY_PROBLEMS = {401: "rejected", 429: "out of credits"}  # here 429 never means busy
TRANSIENT = (408, 409)
BENCH_S = 60
START_S = 2
REFRESH_S = 3600  # seldom, because any request wakes a GPU
KEEP_WARM_S = 60
LENGTH_BYTES = 4


class Frames:
    """Decodes frames as they arrive. Each is a big-endian length, then that many bytes of WAV."""

    def __init__(self) -> None:
        self._length = b""
        self._frame_left = 0
        self._reader = wav.Reader()
        self._seams = Seams()
        self._format: Format | None = None

    def feed(self, data: bytes) -> Audio | None:
        pcm, at = bytearray(), 0
        while at < len(data):
            part = data[at : at + (self._frame_left or LENGTH_BYTES - len(self._length))]
            at += len(part)
            if self._frame_left:
                pcm += self._read_frame(part)
            else:
                self._read_length(part)
        return Audio(bytes(pcm), self._format) if pcm and self._format else None

    def finish(self) -> None:
        if self._length or self._frame_left:
            raise EngineError("Geko's stream ended in the middle of a frame")
        if self._format is None:
            raise EngineError("Geko sent no audio")

    def _read_length(self, part: bytes) -> None:
        self._length += part
        if len(self._length) == LENGTH_BYTES:
            self._frame_left, self._length = int.from_bytes(self._length, "big"), b""
            if not 0 < self._frame_left <= limits.ENGINE_FRAME_BYTES:
                raise EngineError(
                    f"Geko sent a frame length outside 1 to {limits.ENGINE_FRAME_BYTES} bytes"
                )
            self._reader = wav.Reader()
            self._seams.start_clip()

    def _read_frame(self, part: bytes) -> bytes:
        self._frame_left -= len(part)
        try:
            pcm = self._reader.feed(part)
            if not self._frame_left:
                self._reader.finish()
        except wav.BadWav as error:
            raise EngineError(f"Geko sent a bad frame: {error}") from None
        if pcm and (format := self._reader.format):
            if format.encoding is not Encoding.PCM or self._format not in (None, format):
                raise EngineError("Geko sent frames that are not all PCM at one rate")
            self._format = format
        return self._seams.feed(pcm)


class Model(msgspec.Struct):
    name: str
    lang: str
    voices: list[str]
    default_voice: str = ""


class Models(msgspec.Struct):
    data: list[Model]


@dataclass(slots=True)
class Key:
    label: str
    secret: str = field(repr=False)
    in_use: int = 0
    problem: str | None = None
    benched_until: float = 0


class Geko:
    name = "geko"
    first_audio_s = 3.0  # nothing comes until a whole sentence is rendered
    patience_s = 60.0  # its GPUs scale to zero, and take tens of seconds to come back
    reroutes = False
    locale = "kk"

    def __init__(self, keys: list[str], base_url: str, keep_warm: bool) -> None:
        self.catalog: Mapping[str, str] | None = None
        self._model_of: dict[str, str] = {}
        self._keys = [Key(f"key {number}", key) for number, key in enumerate(keys, 1)]
        self._base_url = base_url
        self._keep_warm = keep_warm
        self._seats = Seats(SLOTS_PER_KEY * len(keys))
        self._tasks = Tasks()

    async def start(self) -> None:
        """The routes that cost nothing are open to all, so only speaking can prove a key."""
        self._session = open_session()
        first_reading = self._tasks.spawn(self._read_catalog())
        self._tasks.spawn(self._refresh_catalog())
        if self._keep_warm:
            self._tasks.spawn(self._stay_warm())
        await asyncio.wait([first_reading], timeout=START_S)

    async def aclose(self) -> None:
        await self._tasks.aclose()
        if hasattr(self, "_session"):
            await self._session.close()

    async def synthesize(self, request: Request) -> AsyncGenerator[Event, None]:
        self._check_voice(request.voice.name)
        async with self._seats.take(request.urgency):
            self._choose_key()  # with every key benched, nothing is sent
            yield Sent()
            frames = Frames()
            with reaching("Geko"):
                async with self._post(request) as response:
                    await self._check_status(response.status, request.voice.name)
                    async for data in response.content.iter_any():
                        if audio := frames.feed(data):
                            yield audio
            frames.finish()

    def keys(self) -> list[KeyStatus]:
        return [KeyStatus(key.label, key.problem, SLOTS_PER_KEY, key.in_use) for key in self._keys]

    @contextlib.asynccontextmanager
    async def _post(self, request: Request) -> AsyncIterator[aiohttp.ClientResponse]:
        """The answer to the first key that Geko accepts."""
        body = {
            "text": request.text,
            "voice": request.voice.name,
            "model": self._model_of.get(request.voice.name),
            "speed": request.voice.speed,
            "nfe": NFE_STORED if request.stored else NFE_LIVE,
        }
        while True:
            key = self._choose_key()
            key.in_use += 1
            try:
                async with self._session.post(
                    f"{self._base_url}/v1/tts/stream",
                    json={name: value for name, value in body.items() if value is not None},
                    headers={"Authorization": f"Bearer {key.secret}"},
                    allow_redirects=False,
                ) as response:
                    if response.status not in KEY_PROBLEMS:
                        if response.ok:
                            key.problem = None
                        yield response
                        return
            finally:
                key.in_use -= 1
            key.problem, key.benched_until = KEY_PROBLEMS[response.status], now() + BENCH_S
            log.error("a Geko key is benched", key=key.label, problem=key.problem, for_s=BENCH_S)

    def _choose_key(self) -> Key:
        if usable := [key for key in self._keys if key.benched_until <= now()]:
            return min(usable, key=lambda key: key.in_use)
        problems = ", ".join(f"{key.label} is {key.problem}" for key in self._keys)
        raise Refused(f"Geko has no usable key: {problems}")

    async def _check_status(self, status: int, voice: str) -> None:
        if status == 404:
            # Its host says the same when Geko is down, and an unknown voice gets no fallback.
            await self._read_catalog()
            self._check_voice(voice)
        if status != 200:
            is_final = 400 <= status < 500 and status not in (404, *TRANSIENT)
            raise (BadRequest if is_final else EngineError)(f"Geko answered HTTP {status}")

    def _check_voice(self, voice: str) -> None:
        if self.catalog is not None and voice not in self.catalog:
            raise UnknownVoice(voice, self.catalog)

    async def _read_catalog(self) -> None:
        try:
            models = msgspec.json.decode(await self._get("/v1/models"), type=Models).data
        except (EngineError, ValueError) as error:
            log.warning("can't read Geko's voices", cause=str(error))
            return
        if voices := {
            voice: model
            for model in models
            for voice in sorted(model.voices, key=lambda voice: voice != model.default_voice)
        }:
            self.catalog = {voice: model.lang for voice, model in voices.items()}
            self._model_of = {voice: model.name for voice, model in voices.items()}

    async def _refresh_catalog(self) -> None:
        waits = backoff(first_s=2 * START_S, most_s=REFRESH_S)
        while True:
            await asyncio.sleep(next(waits))
            if self.catalog is not None:
                await asyncio.sleep(REFRESH_S)
            await self._read_catalog()

    async def _stay_warm(self) -> None:
        while True:
            with contextlib.suppress(EngineError):  # real requests will report an outage
                await self._get("/health")
            await asyncio.sleep(KEEP_WARM_S)

    async def _get(self, path: str) -> bytes:
        with reaching("Geko"):
            async with (
                asyncio.timeout(self.patience_s),
                self._session.get(self._base_url + path, allow_redirects=False) as response,
            ):
                if response.status != 200:
                    raise EngineError(f"Geko answered HTTP {response.status}")
                return await read_at_most(response, limits.BACKEND_REPLY_BYTES)
