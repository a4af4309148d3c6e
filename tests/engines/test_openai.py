import asyncio
from contextlib import aclosing, asynccontextmanager

import pytest
from aiohttp import web

from bridge.audio import wav
from bridge.audio.formats import PHONE
from bridge.engines.base import BadRequest, Busy, EngineError
from bridge.engines.openai import OpenAICompatible
from tests.engines.listening import listen, request
from tests.engines.scripted import serving

WAV = wav.header(PHONE, 80) + bytes(80)


@asynccontextmanager
async def answering(body=WAV, status=200):
    asked = []

    async def answer(request):
        asked.append((request.path, request.headers.get("Authorization"), await request.json()))
        return web.Response(body=body, status=status, headers={"Location": "/elsewhere"})

    async with serving(answer) as url:
        engine = OpenAICompatible("own", f"{url}/v1/", "tts-1", ["ann"], "en-GB", None, slots=1)
        async with aclosing(engine):
            await engine.start()
            yield engine, asked


async def test_the_request_has_only_what_every_server_knows():
    async with answering() as (engine, asked):
        assert await listen(engine, "Hello.", speed=1.5, temperature=1) == bytes(80)
    body = {"model": "tts-1", "input": "Hello.", "voice": "ann", "response_format": "wav"}
    assert asked == [("/v1/audio/speech", None, body | {"speed": 1.5})]


@pytest.mark.parametrize(
    ("status", "kind"),
    [(307, EngineError), (400, BadRequest), (408, EngineError), (429, Busy), (503, EngineError)],
)
async def test_a_status_says_whether_to_try_again(status, kind):
    async with answering(status=status) as (engine, asked):
        with pytest.raises(EngineError, match=f"HTTP {status}$") as caught:
            await listen(engine, "Hello.")
    assert (caught.type, len(asked)) == (kind, 1)


@pytest.mark.parametrize(
    ("body", "cause"),
    [(WAV[:-1], "early"), (wav.header(PHONE, None), "no audio"), (b"ID3\4", "expected a WAV")],
    ids=["short", "empty", "mp3"],
)
async def test_a_clean_end_is_not_enough(body, cause):
    async with answering(body) as (engine, _):
        with pytest.raises(EngineError, match=cause):
            await listen(engine, "Hello.")


async def test_a_scarce_slot_goes_to_the_hungriest():
    async with answering() as (engine, asked):
        async with aclosing(engine.synthesize(request(engine, "Holding."))) as holder:
            await anext(holder)
            both = asyncio.gather(listen(engine, "Later.", due=9), listen(engine, "Now.", due=1))
            await asyncio.sleep(0)
            assert engine.keys()[0].slots_in_use == 1
        await both
    assert [body["input"] for *_, body in asked] == ["Now.", "Later."]
