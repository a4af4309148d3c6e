"""Flows on a real bridge: backends, pinned prompts, recordings and rescues."""

import asyncio
import wave
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from aiohttp.test_utils import TestServer as Server

from bridge import limits
from bridge.errors import SetupError
from tests.harness import eventually, running_bridge
from tests.standins import tones

LOOKUP = """
variables: [id]
start: lookup
steps:
  lookup:
    request:
      url: "URL/orders/{id}"
      method: POST
      headers: {Authorization: "Bearer {env.SHOP_KEY}"}
      body: {caller: "{caller}"}
      timeout: 1
      into: order
    next: status
    otherwise: sorry
  status: {say: "Thanks. Owed ${order.total}."}
  sorry: {say: Sorry.}
"""
MENU = """
fallback: +15550177
start: menu
steps:
  menu: {say: Choose now., keys: {1: number}}
  number: {say: Type it., collect: {into: number, max: 2}, next: end}
  end: {say: "Got {number}. Goodbye."}
"""


def serving(kova, source, **given):
    Path("flows").mkdir(exist_ok=True)
    Path("flows/line.yaml").write_text(source)
    return running_bridge(kova, bridge_flows="flows", bridge_first_audio_ms=5000, **given)


def heard(recording, text):
    return tones.hear(recording.audio, "mulaw", 8000, text) == tones.words(text)


async def test_a_backend_is_asked_safely_and_any_bad_answer_goes_to_otherwise(kova):
    asked = []

    async def order(request):
        asked.append((request.raw_path, request.headers["authorization"], await request.json()))
        match request.match_info["id"]:
            case "hang":
                await asyncio.sleep(5)
            case "garbage":
                return web.Response(body=b"\xff<html>")
            case "deep":
                return web.Response(text="[" * 100_000)
            case "huge":
                return web.json_response({"total": "1", "more": "x" * limits.BACKEND_REPLY_BYTES})
            case "lacking":
                return web.json_response({"total": "1"}, status=500)
            case "moved":
                raise web.HTTPFound("/orders/1")
        return web.Response(text='{"total": 19.90}')

    app = web.Application()
    app.router.add_post("/orders/{id}", order)
    bad = ["hang", "garbage", "deep", "huge", "lacking", "moved", ".."]
    async with (
        Server(app, handler_cancellation=True) as backend,
        serving(kova, LOOKUP.replace("URL", str(backend.make_url(""))), shop_key="k") as bridge,
    ):
        calls = [bridge.phone().call({"flow": "line", "id": id}) for id in ["a b?c#d", *bad]]
        good, *failed = await asyncio.gather(*calls)
    assert heard(good, "Thanks. Owed nineteen dollars and ninety cents.")
    assert [heard(each, "Sorry.") for each in failed] == [True] * len(bad)
    assert ("/orders/a%20b%3Fc%23d", "Bearer k", {"caller": "+15550123"}) in asked
    assert len(asked) == len(bad)  # not "..", and not where "moved" pointed


async def test_fixed_sentences_are_rendered_once_and_play_with_kova_down(kova, capsys):
    async with serving(kova, MENU) as bridge:
        await eventually(lambda: "prompts are rendered" in "".join(capsys.readouterr()))
        assert sorted(kova.texts) == ["Choose now.", "Goodbye.", "Type it."]
        await bridge.phone().call({"flow": "line"}, keys="1,7#")
        assert kova.texts[3:] == ["Got seven."]
    await kova.stop()
    async with serving(kova, MENU) as bridge:
        recording = await bridge.phone().call({"flow": "line"}, keys="1,7#")
    assert heard(recording, "Choose now. Type it.")
    assert (recording.ending, recording.detail) == ("transfer", "+15550177")


async def test_prompts_that_could_not_be_rendered_at_start_are_rendered_later(kova):
    kova.fail("refuse", times=12)
    async with serving(kova, MENU):
        await eventually(
            lambda: len({each.text for each in kova.syntheses if not each.fault} - {"1, 2."}) == 3
        )


async def test_a_recording_is_converted_for_the_phone(kova):
    Path("flows").mkdir()
    with wave.open("flows/hello.wav", "wb") as file:
        file.setparams((1, 2, 44100, 0, "NONE", ""))
        file.writeframes(tones.speak("Recorded words", "pcm", 44100))
    async with serving(kova, "start: a\nsteps: {a: {play: hello.wav}}") as bridge:
        assert heard(await bridge.phone().call({"flow": "line"}), "Recorded words")


async def test_a_broken_stream_resumes_at_its_step_a_bounded_number_of_times(kova):
    async with serving(kova, MENU) as bridge, bridge.phone().dial({"flow": "line"}) as line:
        await line.until_quiet()
        await line.press("1")
        for _ in range(limits.RESCUES + 1):
            await line.until_quiet()
            await line.handset.socket.close()
        recording = await line.ended()
    assert heard(recording, "Choose now." + " Type it." * (limits.RESCUES + 1))
    assert (recording.ending, recording.detail) == ("transfer", "+15550177")


async def test_a_flow_run_twice_on_one_call_posts_with_two_keys(kova):
    keys = []

    async def answer(request):
        keys.append(request.headers["Idempotency-Key"])
        return web.Response()

    async with RawTestServer(answer) as backend:
        Path("flows").mkdir()
        Path("flows/pay.yaml").write_text(
            f'steps:\n  pay: {{request: {{url: "{backend.make_url("/")}", method: POST}}}}'
        )
        async with running_bridge(kova, bridge_flows="flows") as bridge:
            for _ in range(2):
                await bridge.phone().call({"flow": "pay"}, call_sid="CA1")
    assert len(set(keys)) == 2


async def test_a_post_cut_off_by_a_broken_stream_is_repeated_with_its_idempotency_key(kova):
    source = """
    steps:
      pay: {request: {url: "URL/pay", method: POST}, next: own}
      own: {request: {url: "URL/own", method: POST, headers: {idempotency-key: mine}}, next: look}
      look: {request: {url: "URL/look"}}
    """
    keys = []

    async def answer(request):
        keys.append(request.headers.getall("Idempotency-Key", []))
        if len(keys) == 1:
            await asyncio.Future()
        return web.Response()

    async with (
        RawTestServer(answer, handler_cancellation=True) as backend,
        serving(kova, source.replace("URL", str(backend.make_url("")))) as bridge,
    ):
        async with bridge.phone().dial({"flow": "line"}) as line:
            await eventually(lambda: keys)
            await line.handset.socket.close()
            await line.ended()
        await bridge.phone().call({"flow": "line"})
    first, repeat, own, of_a_get, of_another_call, *_ = keys
    assert first == repeat != of_another_call
    assert (own, of_a_get) == (["mine"], [])


async def test_a_reply_with_a_very_long_number_outlasts_a_broken_stream(kova):
    source = """
    steps:
      open: {request: {url: "URL/open", method: POST, into: accounts}, next: menu}
      menu: {say: Choose now., keys: {1: use}}
      use: {request: {url: "URL/{accounts.0.id}"}}
    """
    paths, number = [], 10**24 + 1

    async def answer(request):
        paths.append(request.path)
        return web.json_response([{"id": number}])

    async with (
        RawTestServer(answer) as backend,
        serving(kova, source.replace("URL", str(backend.make_url("")))) as bridge,
        bridge.phone().dial({"flow": "line"}) as line,
    ):
        await line.until_quiet()
        await line.handset.socket.close()
        await line.until_quiet()
        await line.press("1")
        await line.ended()
    assert paths == ["/open", f"/{number}"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("start: a\nsteps: {a: {say: Hi, next: b}}", r"line.yaml:2: .*b"),
        (
            "start: a\nvoice: kova:nobody\nsteps: {a: {say: Hi}}",
            r"yaml:2: voice: Unknown voice",
        ),
        (LOOKUP.replace("URL", "http://127.0.0.1:9"), "SHOP_KEY"),
    ],
)
async def test_a_broken_flow_stops_start_up(kova, source, cause):
    with pytest.raises(SetupError, match=cause):
        async with serving(kova, source):
            pass
