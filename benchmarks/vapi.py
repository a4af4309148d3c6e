"""Vapi's part: one voice request."""

import json
from time import monotonic
from typing import NamedTuple

import aiohttp

from benchmarks.engine import DIRECT_KEY, VOICE
from benchmarks.processes import BenchmarkError
from benchmarks.servers import AUTHORIZED, Server

PATH = "/v1/tts/integrations/vapi"


class Timing(NamedTuple):
    first_s: float
    whole_s: float


async def post(http: aiohttp.ClientSession, url: str, body: object, headers: dict) -> Timing:
    """Time a request for audio, from sending it to its first and last bytes."""
    data = aiohttp.BytesPayload(json.dumps(body).encode(), content_type="application/json")
    began = monotonic()
    async with http.post(url, data=data, headers=headers) as response:
        if not response.ok:
            raise BenchmarkError(f"HTTP {response.status}: {(await response.text())[:200]}")
        if not await response.content.readany():
            raise BenchmarkError("the response held no audio")
        first_s = monotonic() - began
        while await response.content.readany():
            pass
    return Timing(first_s, monotonic() - began)


async def ask(
    server: Server, text: str, voice: str = VOICE, *, direct: bool = False, **fields: object
) -> Timing:
    """`direct` asks the stand-in's own Vapi endpoint in place of the server's."""
    origin = server.engine_url if direct else server.url
    headers = {"x-api-key": DIRECT_KEY} if direct else AUTHORIZED
    message = {"type": "voice-request", "text": text, "sampleRate": 24000} | fields
    return await post(server.http, f"{origin}{PATH}?voice={voice}", {"message": message}, headers)
