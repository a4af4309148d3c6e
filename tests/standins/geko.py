"""A stand-in for Geko."""

import asyncio
import re
import struct

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tests.standins import containers, tones
from tests.standins.vendor import HUGE_BYTES, Broken, Synthesis, Vendor, strikes_first

MODEL = "tokay-kk-v1"
HEADERS = {"content-type": "application/octet-stream", "x-tokay-stream": "wav-frames-v1"}


class Speech(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    text: str = Field(min_length=1, max_length=5000)
    model: str = MODEL
    voice: str = "Aigerim"
    speed: float = Field(1.0, ge=0.5, le=2)
    nfe: int = Field(32, ge=8, le=64)
    normalize: bool = True


def error(status, detail):
    return web.json_response({"detail": detail}, status=status)


def frame(content):
    return struct.pack(">I", len(content)) + content


def spoilt(kind):
    if kind == "huge":
        return frame(containers.wav(bytes(HUGE_BYTES), 24000))
    if kind == "truncated":
        return frame(containers.wav(bytes(4800), 24000))[:2000]
    return frame(b'{"detail": "Internal Server Error"}')


class Geko(Vendor):
    keys = ("sk-tokay-standin",)
    voices = ("Aigerim", "Arman")
    cold_start_s = 0  # what the next request waits; /health counts as one
    health_checks = 0
    wav_header = "44"  # one of containers.WAV_HEADERS

    def app(self):
        app = web.Application()
        app.router.add_get("/health", self.health)
        app.router.add_get("/v1/models", self.models)
        app.router.add_get("/v1/voices", self.list_voices)
        app.router.add_post("/v1/tts", self.speech)
        app.router.add_post("/v1/tts/stream", self.speech)
        return app

    async def wake(self):
        await asyncio.sleep(self.cold_start_s)
        self.cold_start_s = 0

    async def health(self, request):
        self.health_checks += 1
        await self.wake()
        return web.json_response({"status": "ok"})

    async def models(self, request):
        model = {"name": MODEL, "lang": "kk", "sample_rate": 24000, "voices": self.voices}
        return web.json_response({"data": [model | {"default_voice": self.voices[0]}]})

    async def list_voices(self, request):
        voices = [{"name": name, "gender": "", "style": "", "best_for": ""} for name in self.voices]
        return web.json_response({"model": MODEL, "voices": voices})

    async def speech(self, request):
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme != "Bearer" or key not in self.keys or key in self.revoked:
            return error(401, "Invalid API key")
        if key in self.out_of_credit:
            return error(429, "Out of credits")
        try:
            speech = Speech.model_validate_json(await request.read())
        except ValidationError as invalid:
            self.violations.append(str(invalid))
            return error(400, str(invalid))
        if speech.model != MODEL or speech.voice not in self.voices:
            return error(404, "No such model or voice")
        rate, options = self.rate or 24000, speech.model_dump(include={"nfe", "speed", "normalize"})
        fault = self.begin(
            Synthesis(speech.text, speech.voice, "wav", rate, key, request.path, options=options)
        )
        await self.wake()
        if strikes_first(fault, "refuse") or strikes_first(fault, "json"):
            return error(fault.status if fault.kind == "refuse" else 200, "It failed")
        self.billed_chars += len(speech.text)
        if request.path == "/v1/tts":
            headers = {"content-type": "audio/wav", "x-tokay-chars": str(len(speech.text))}
            files = (each[4:] async for each in self.frames([speech.text], rate, fault))
            return await self.stream(request, headers, files, lambda kind: spoilt(kind)[4:])
        sentences = re.split(r"(?<=[.!?])\s+", speech.text)
        return await self.stream(request, HEADERS, self.frames(sentences, rate, fault), spoilt)

    async def frames(self, sentences, rate, fault):
        """One whole WAV for each sentence. A fault strikes inside the first."""
        for sentence in sentences:
            audio = tones.speak(sentence, "pcm", rate, self.gain)
            whole, made = frame(containers.wav(audio, rate, self.wav_header)), 0
            try:
                async for chunk, _ in self.pace(audio, len(audio) / rate / 2, fault):
                    made += len(chunk)
            except Broken as broken:
                if broken.kind == "cut" and made:
                    yield whole[:made]
                raise
            if made < len(audio):
                return
            fault = None
            yield whole
