"""Each way into the bridge, as a function from a text to what came of it."""

import asyncio
import base64
import json
from dataclasses import dataclass, field

import aiohttp

from bridge.twilio.phone import Phone, Recording
from tests.faults import phones
from tests.faults.business import PROMPT, Business
from tests.harness import ADMIN_TOKEN, AS_CLIENT, loses_no_word
from tests.standins import tones

REQUESTS = ("vapi", "api", "api_stream")
CALLS = ("say", "flow", "app")
ENTRANCES = REQUESTS + CALLS
LONGEST_S = 80


@dataclass
class Visit:
    text: str  # all that should have been heard
    heard: list[str]
    ending: str  # a call's, or "answered", "error" (a 503 that says why) or "aborted"
    detail: str = ""
    recording: Recording | None = field(default=None, repr=False)

    @property
    def is_whole(self):
        return self.ending in ("answered", "hangup") and loses_no_word(self.heard, self.text)

    @property
    def is_exact(self):
        return self.is_whole and self.heard == tones.words(self.text)

    @property
    def is_told(self):
        """Nobody could take it for a success."""
        return self.ending == "aborted" or (self.ending in ("apology", "error") and self.detail)


@dataclass
class Visitor:
    bridge: object  # with `url` and `http`
    business: Business
    handset: type = phones.Listening

    async def visit(self, entrance, text, **faults):
        async with asyncio.timeout(LONGEST_S):
            if entrance in CALLS:
                return await self.call(entrance, text, **faults)
            return await self.request(entrance, text)

    async def call(self, entrance, text, phone_fault=None, business_fault=None):
        phone = Phone(self.bridge.url, admin_token=ADMIN_TOKEN)
        with self.business.order(text, business_fault) as number:
            target = {
                "say": {"say": text},
                "flow": {"flow": "orders"},
                "app": {"app": "orders", "number": number},
            }[entrance]
            async with phone.dial(target) as line:
                muddled = phone_fault is phones.speaks_out_of_order
                line.handset_class = phones.Muddled if muddled else self.handset
                if phone_fault:
                    await line.until_heard(0.2)
                    if line.handset:
                        await phone_fault(line)
                if entrance == "flow":
                    text = f"{PROMPT} {text}"
                    await line.until_quiet()
                    await line.press(number)
                recording = await line.ended()
        heard = tones.hear(recording.audio, "mulaw", 8000, text)
        return Visit(text, heard, recording.ending, recording.detail, recording)

    def post(self, entrance, text):
        asked = {"text": text, "voice": "cal"}
        asked["response_format"] = {"encoding": "pcm", "sample_rate": 8000}
        message = {"type": "voice-request", "text": text, "sampleRate": 8000}
        path, body = {
            "vapi": ("/v1/tts/integrations/vapi", {"message": message}),
            "api": ("/v1/tts", asked),
            "api_stream": ("/v1/tts/stream", asked),
        }[entrance]
        return self.bridge.http.post(path, json=body, headers=AS_CLIENT)

    async def request(self, entrance, text):
        try:
            async with self.post(entrance, text) as response:
                body = await response.read()
        except (aiohttp.ClientPayloadError, aiohttp.ClientConnectionError):
            return Visit(text, [], "aborted")
        if response.status == 503:
            return Visit(text, [], "error", json.loads(body)["error"])
        if response.status != 200:
            return Visit(text, [], f"HTTP {response.status}", body.decode())
        return Visit(text, tones.hear(audio_in(body, entrance), "pcm", 8000, text), "answered")


def audio_in(body, entrance):
    if entrance == "api":
        return base64.b64decode(json.loads(body)["audio"])
    if entrance == "api_stream":
        records = (json.loads(each.removeprefix(b"data: ")) for each in body.split(b"\n\n") if each)
        return b"".join(base64.b64decode(record["audio_chunk"]) for record in records)
    return body
