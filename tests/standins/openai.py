"""A stand-in for a server with OpenAI's `/v1/audio/speech`."""

from typing import Literal

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tests.standins import containers, tones
from tests.standins.vendor import Synthesis, Vendor, strikes_first


class Speech(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    model: str
    input: str = Field(min_length=1, max_length=4096)
    voice: str
    response_format: Literal["wav", "pcm"]
    speed: float = Field(1.0, ge=0.25, le=4)


def error(status, message):
    return web.json_response({"error": {"message": message}}, status=status)


class OpenAI(Vendor):
    keys = ("sk-standin",)
    model = "tts-1"
    voices = ("alloy", "echo")
    wav_header = "44"  # one of containers.WAV_HEADERS
    endless = False  # the header leaves the length open

    def app(self):
        app = web.Application()
        app.router.add_post("/v1/audio/speech", self.speech)
        return app

    async def speech(self, request):
        key = request.headers.get("authorization", "").removeprefix("Bearer ")
        if key not in self.keys or key in self.revoked:
            return error(401, "Incorrect API key provided")
        if key in self.out_of_credit:
            return error(402, "Out of credit")
        try:
            speech = Speech.model_validate_json(await request.read())
        except ValidationError as invalid:
            self.violations.append(str(invalid))
            return error(400, str(invalid))
        if speech.model != self.model or speech.voice not in self.voices:
            return error(400, "No such model or voice")
        rate, form = self.rate or 24000, speech.response_format
        fault = self.begin(Synthesis(speech.input, speech.voice, form, rate, key, request.path))
        if strikes_first(fault, "refuse") or strikes_first(fault, "json"):
            return error(fault.status if fault.kind == "refuse" else 200, "It failed")
        self.billed_chars += len(speech.input)
        audio = tones.speak(speech.input, "pcm", rate, self.gain)
        file = containers.wav(audio, rate, self.wav_header, endless=self.endless)
        header = file.removesuffix(audio) if form == "wav" else b""

        async def body():
            yield header
            async for chunk, _ in self.pace(audio, len(audio) / rate / 2, fault):
                yield chunk

        # A WAV has no frames to spoil, so any other fault leaves it shorter than its header says.
        return await self.stream(request, {"content-type": f"audio/{form}"}, body(), lambda _: b"")
