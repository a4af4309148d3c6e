"""A real bridge on a loopback port, in the test's own loop."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
import msgspec

from bridge.settings import Config, Settings
from bridge.twilio.phone import Phone
from bridge.web.server import Server, listen
from bridge.web.services import Services, open_services
from tests.standins import tones

TOKEN = "speech-token"
ADMIN_TOKEN = "admin-token"
AS_CLIENT = {"authorization": f"Bearer {TOKEN}"}
AS_ADMIN = {"authorization": f"Bearer {ADMIN_TOKEN}"}


def environment(kova=None, spare=None, **given):
    """Settings that reach nothing but the given stand-ins. Names are given in lower case."""
    values = {
        "BRIDGE_DATA_DIR": "data",
        "BRIDGE_TOKEN": TOKEN,
        "BRIDGE_ADMIN_TOKEN": ADMIN_TOKEN,
        "BRIDGE_FALLBACK_VOICE": "spare:alloy" if spare else "none",
        "BRIDGE_DRAIN_S": "0",
        "KOVA_BASE_URL": "http://127.0.0.1:9",
        "GEKO_BASE_URL": "http://127.0.0.1:9",
        "TWILIO_BASE_URL": "http://127.0.0.1:9",
    }
    if kova:
        values |= {"KOVA_API_KEY": ",".join(kova.keys), "KOVA_BASE_URL": kova.url}
    return values | {name.upper(): str(value) for name, value in given.items()}


def settings_for(kova=None, spare=None, config=None, **given):
    """`spare` is an OpenAI-compatible stand-in to fall back on; `config` is `bridge.toml`."""
    config = dict(config or {})
    if spare:
        server = {"url": f"{spare.url}/v1", "model": "tts-1", "voices": ["alloy"], "slots": 100}
        config["engines"] = {"spare": server | {"key_env": "SPARE_KEY"}}
        given["spare_key"] = spare.key
    return Settings.parse(environment(kova, spare, **given), msgspec.convert(config, Config))


@dataclass
class Bridge:
    url: str
    services: Services
    server: Server
    http: aiohttp.ClientSession  # with `url` as its base

    def phone(self, **options):
        return Phone(self.url, **({"admin_token": ADMIN_TOKEN} | options))

    def vapi(self, text, rate=8000, **query):
        message = {"type": "voice-request", "text": text, "sampleRate": rate}
        return self.http.post(
            "/v1/tts/integrations/vapi", json={"message": message}, params=query, headers=AS_CLIENT
        )

    async def speak(self, text, rate=8000, **query):
        async with self.vapi(text, rate, **query) as response:
            assert response.status == 200, await response.text()
            return await response.read()

    async def record(self, sid):
        async with self.http.get(f"/v1/calls/{sid}", headers=AS_ADMIN) as response:
            assert response.status == 200, await response.text()
            return await response.json()

    def metric(self, name, **labels):
        return self.services.metrics.registry.get_sample_value(name, labels) or 0


@asynccontextmanager
async def running_bridge(kova=None, spare=None, config=None, *, tuned=True, **given):
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with open_services(settings_for(kova, spare, config, **given)) as services:
            server = Server(services, tuned=tuned)
            serving = asyncio.create_task(server.serve([listener]))
            try:
                await eventually(lambda: server.started)
                async with aiohttp.ClientSession(
                    url, connector=aiohttp.TCPConnector(limit=0)
                ) as http:
                    yield Bridge(url, services, server, http)
            finally:
                server.should_exit = True
                await serving


async def eventually(condition, within_s=15):
    async with asyncio.timeout(within_s):
        while not condition():
            await asyncio.sleep(0.01)


def sentence(words, stem="word"):
    """Text in which no word occurs twice, and which the bridge says as written."""
    letters = str.maketrans("0123456789", "abcdefghij")
    return (
        " ".join(stem + str(number).translate(letters) for number in range(words)).capitalize()
        + "."
    )


def passage(sentences, words=5, stem=""):
    return " ".join(
        sentence(words, f"{stem}{'abcdefghijklmnopqrstuvwxyz'[n]}x") for n in range(sentences)
    )


def loses_no_word(heard, text):
    """Every word, in order. After a failover some may have been said twice."""
    rest = iter(heard)
    return all(word in rest for word in tones.words(text))
