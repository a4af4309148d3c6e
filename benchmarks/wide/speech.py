"""Features that turn text into audio with no call."""

import asyncio
import math
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from benchmarks import vapi
from benchmarks.engine import INSTANT_VOICE
from benchmarks.load import Load
from benchmarks.servers import AUTHORIZED
from benchmarks.wide.case import Case, Stage
from bridge.settings import EMBEDDED_VOICE
from tests.standins.geko import Geko

ODD_RATE = 13_337
ENGLISH = "{name} will deliver your order before the end of the day."
KAZAKH = "{name} сіздің тапсырысыңызды бүгін кешке дейін жеткізеді."
TURN = {"role": "user", "message": "I would like to ask about my order, please.", "time": 1.7e12}
TURN_BYTES = 100


async def vapi_body(load: Load, kb: int) -> float:
    conversation = {"messages": [TURN] * (kb * 1024 // TURN_BYTES)}
    text = load.server.texts.sentence()
    return (await vapi.ask(load.server, text, INSTANT_VOICE, artifact=conversation)).whole_s


async def vapi_text(voice: str, rate: int, load: Load, chars: int) -> float:
    text = load.server.texts.of_length(chars)
    return (await vapi.ask(load.server, text, voice, sampleRate=rate)).whole_s


async def speech_api(path: str, encoding: str, load: Load, chars: int) -> float:
    server = load.server
    body = {
        "text": server.texts.of_length(chars),
        "voice": INSTANT_VOICE,
        "response_format": {"encoding": encoding},
        "timestamps": True,
    }
    return (await vapi.post(server.http, server.url + path, body, AUTHORIZED)).whole_s


async def geko_text(load: Load, chars: int) -> float:
    server = load.server
    sentences = (KAZAKH.format(name=server.texts.name()) for _ in range(chars // len(KAZAKH) + 1))
    text = " ".join(sentences)[:chars]
    return (await vapi.ask(server, text, "geko:Aigerim", sampleRate=ODD_RATE)).whole_s


@asynccontextmanager
async def with_geko() -> AsyncIterator[Stage]:
    async with Geko(first_audio_s=0, speed=math.inf) as geko:
        yield Stage({"GEKO_API_KEY": geko.key, "GEKO_BASE_URL": geko.url})


async def fallback(load: Load, requests: int) -> float:
    server = load.server
    texts = (ENGLISH.format(name=server.texts.name()) for _ in range(requests))
    asks = (vapi.ask(server, text, "down:alloy") for text in texts)
    return max(timing.whole_s for timing in await asyncio.gather(*asks))


@asynccontextmanager
async def engine_down() -> AsyncIterator[Stage]:
    """A second engine is down, so that Piper works hard while the calls beside it keep Kova."""
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        config = f'[engines.down]\nurl = "{url}"\nmodel = "tts-1"\nvoices = ["alloy"]\n'
        yield Stage(files={"bridge.toml": config})


async def prompts(load: Load, count: int) -> float:
    server = load.server
    names = [server.texts.name() for _ in range(count)]
    sheet = server.folder / f"{names[0]}.csv"
    sheet.write_text("name,text\n" + "".join(f"{name},Calling {name} now.\n" for name in names))
    return await server.time_command(
        "prompts", sheet.name, "-o", sheet.stem, "--voice", INSTANT_VOICE
    )


CASES = (
    Case("Vapi body", (1, 1024), "KB", vapi_body),
    Case("Vapi text", (20, 20_000), "chars", partial(vapi_text, INSTANT_VOICE, 24_000)),
    Case("Geko, odd rate", (500, 5_000), "chars", geko_text, with_geko),
    Case("Piper, odd rate", (50, 500), "chars", partial(vapi_text, EMBEDDED_VOICE, ODD_RATE)),
    Case("Piper as the fallback", (1, 10), "at once", fallback, engine_down),
    Case("Streamed PCM", (20, 20_000), "chars", partial(speech_api, "/v1/tts/stream", "pcm")),
    Case("Whole MP3", (500, 5_000), "chars", partial(speech_api, "/v1/tts", "mp3")),
    Case("Streamed Opus", (500, 5_000), "chars", partial(speech_api, "/v1/tts/stream", "opus")),
    Case("`bridge prompts`", (500, 5_000), "prompts", prompts),
)
