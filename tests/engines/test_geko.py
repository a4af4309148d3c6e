import asyncio
from contextlib import aclosing, asynccontextmanager

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from bridge.audio import wav
from bridge.audio.formats import Encoding, Format
from bridge.engines import geko
from bridge.engines.base import BadRequest, EngineError, Refused, UnknownVoice
from tests.engines.listening import listen, request, until
from tests.engines.scripted import serving

WAV = wav.header(Format(Encoding.PCM, 24_000), 600) + bytes(600)
TEXT = "Сәлеметсіз бе!"


class Server:
    def __init__(self):
        self.voices = ["Arman", "Aigerim"]
        self.statuses = {}  # by key, or by an open route's path
        self.awake = asyncio.Event()
        self.awake.set()
        self.paths, self.keys, self.bodies = [], [], []

    async def answer(self, request):
        await self.awake.wait()
        self.paths.append(request.path)
        if request.method == "GET":
            assert "Authorization" not in request.headers
            model = {"name": "tokay-kk-v1", "lang": "kk", "default_voice": "Aigerim"}
            models = {"data": [model | {"voices": self.voices}]}
            return web.json_response(models, status=self.statuses.get(request.path, 200))
        self.keys.append(request.headers["Authorization"].removeprefix("Bearer "))
        self.bodies.append(await request.json())
        if status := self.statuses.get(self.keys[-1]):
            return web.json_response({"detail": TEXT}, status=status)
        return web.Response(body=len(WAV).to_bytes(4, "big") + WAV)

    @asynccontextmanager
    async def engine(self, keys=("sk-a",), keep_warm=False):
        async with (
            serving(self.answer) as url,
            aclosing(geko.Geko(list(keys), url, keep_warm)) as engine,
        ):
            await engine.start()
            yield engine


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(geko, "START_S", 60)  # a busy machine is not a cold Geko
    return Server()


async def test_the_catalog_has_the_default_first_and_nothing_else_is_asked(server):
    async with server.engine() as engine:
        assert list(engine.catalog.items()) == [("Aigerim", "kk"), ("Arman", "kk")]
    assert server.paths == ["/v1/models"]


async def test_a_cold_geko_does_not_hold_up_the_start(server, monkeypatch):
    monkeypatch.setattr(geko, "START_S", 0.01)
    server.awake.clear()
    async with server.engine() as engine:
        assert engine.catalog is None
        server.awake.set()
        await until(lambda: engine.catalog)


async def test_the_catalog_is_read_again_after_a_failure_and_now_and_then(server, monkeypatch):
    monkeypatch.setattr(geko, "REFRESH_S", 0.01)
    monkeypatch.setattr(geko, "START_S", 0.01)
    server.statuses["/v1/models"] = 503
    async with server.engine() as engine:
        await until(lambda: server.paths)
        server.statuses.clear()
        await until(lambda: engine.catalog)
        server.voices.append("Dana")
        await until(lambda: "Dana" in engine.catalog)


async def test_keeping_warm_goes_on_through_failures(server, monkeypatch):
    monkeypatch.setattr(geko, "KEEP_WARM_S", 0.01)
    server.statuses["/health"] = 503
    async with server.engine(keep_warm=True):
        await until(lambda: server.paths.count("/health") > 2)


async def test_live_speech_is_quick_and_stored_speech_is_fine(server):
    async with server.engine() as engine:
        await listen(engine, TEXT)
        await listen(engine, TEXT, stored=True, speed=1.25)
    usual = {"text": TEXT, "voice": "Aigerim", "model": "tokay-kk-v1"}
    assert server.bodies == [usual | {"nfe": 16}, usual | {"nfe": 32, "speed": 1.25}]


@pytest.mark.parametrize(("status", "problem"), [(401, "rejected"), (429, "out of credits")])
async def test_a_bad_key_is_benched_loudly_and_the_next_speaks(server, status, problem):
    server.statuses["sk-a"] = status
    async with server.engine(["sk-a", "sk-b"]) as engine:
        with capture_logs() as logs:
            assert await listen(engine, TEXT)
            assert await listen(engine, TEXT)
        first, second = engine.keys()
        assert (first.problem, second.problem) == (problem, None)
    assert server.keys == ["sk-a", "sk-b", "sk-b"]
    assert [(log["log_level"], log["key"]) for log in logs] == [("error", "key 1")]


async def test_with_no_credit_nothing_is_sent_until_the_bench_is_over(server, monkeypatch):
    server.statuses["sk-a"] = 429
    async with server.engine() as engine:
        with pytest.raises(Refused, match="key 1 is out of credits"):
            await listen(engine, TEXT)
        with pytest.raises(Refused):
            await anext(engine.synthesize(request(engine, TEXT)))
        assert len(server.keys) == 1

        server.statuses.clear()
        later = geko.now() + geko.BENCH_S
        monkeypatch.setattr(geko, "now", lambda: later)
        assert await listen(engine, TEXT)
        assert engine.keys()[0].problem is None


@pytest.mark.parametrize(
    ("status", "kind"), [(400, BadRequest), *((s, EngineError) for s in (404, 408, 409, 500, 503))]
)
async def test_only_a_final_status_is_a_refusal(server, status, kind):
    server.statuses["sk-a"] = status
    async with server.engine() as engine:
        with pytest.raises(EngineError, match=f"HTTP {status}$") as caught:
            await listen(engine, TEXT)
    assert caught.type is kind


async def test_a_voice_that_was_withdrawn_is_unknown(server):
    async with server.engine() as engine:
        server.voices.remove("Arman")
        server.statuses["sk-a"] = 404
        with pytest.raises(UnknownVoice, match=r"Valid voices: Aigerim$"):
            await listen(engine, TEXT, name="Arman")
