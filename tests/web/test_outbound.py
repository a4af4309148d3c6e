import asyncio
import hmac
import json
import math
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from bridge.calls.outbound import dialler, results
from tests.harness import ADMIN_TOKEN, AS_ADMIN, AS_CLIENT, eventually, running_bridge
from tests.redis_server import RedisServer
from tests.standins import tones
from tests.standins.twilio import Twilio

NUMBERS = {"to": "+15550111", "from": "+15550122"}
FLOW = """
variables: [amount]
steps:
  pin: {say: "Pay ${amount}.", collect: {into: pin, max: 4, secret: true}, next: choice}
  choice: {collect: {into: choice, max: 1}}
"""


@pytest.fixture
async def twilio():
    async with Twilio() as twilio:
        yield twilio
    assert not twilio.violations


@pytest.fixture
def start(kova, twilio):
    Path("flows").mkdir()
    Path("flows/pay.yaml").write_text(FLOW)
    settings = twilio.settings | {"bridge_flows": "flows", "bridge_first_audio_ms": 10_000}
    return lambda **given: running_bridge(kova, **settings | given)


@pytest.fixture
async def bridge(start):
    async with start() as bridge:
        yield bridge


@pytest.fixture(params=["sqlite", "redis"])
def start_another(request, start):
    if request.param == "sqlite":
        yield start
    else:
        with RedisServer() as redis:
            yield lambda: start(redis_url=redis.url)


@pytest.fixture
async def hook():
    async def receive(request):
        server.tries += 1
        if server.tries <= server.failures:
            return web.Response(status=500)
        body = await request.read()
        sent_at, signature = (p[2:] for p in request.headers["x-bridge-signature"].split(",v"))
        key = hmac.digest(ADMIN_TOKEN.encode(), b"results", "sha256").hex().encode()
        assert signature == hmac.digest(key, sent_at.encode() + b"." + body, "sha256").hex()
        server.results.append(json.loads(body))
        return web.Response()

    async with RawTestServer(receive) as server:
        server.results, server.tries, server.failures = [], 0, 0
        server.url = str(server.make_url("/"))
        yield server


async def place(bridge, key=None, **body):
    headers = AS_ADMIN | ({"idempotency-key": key} if key else {})
    async with bridge.http.post("/v1/calls", json=NUMBERS | body, headers=headers) as response:
        return response.status, await response.json()


async def test_a_placed_call_says_its_text_and_leaves_none_behind(bridge, twilio):
    status, record = await place(bridge, say="Code marmalade.")
    (call,) = twilio.calls
    assert (status, record["sid"], record["status"]) == (201, call.sid, "queued")
    assert not any(b"marmalade" in file.read_bytes() for file in Path("data").glob("*.*"))
    assert await bridge.services.store.latest("orders", 1)
    async with call.answer(bridge) as line:
        recording = await line.ended()
    assert tones.hear(recording.audio, "mulaw", 8000, "code marmalade") == ["code", "marmalade"]
    await call.report(bridge, "completed")
    record = await bridge.record(call.sid)
    assert (record["status"], record["final"], record["to"]) == ("completed", True, "+15550111")
    assert not await bridge.services.store.latest("orders", 1)


async def test_the_result_is_signed_sent_once_and_holds_no_secret(bridge, twilio, kova, hook):
    await place(bridge, flow="pay", variables={"amount": 12}, result_url=hook.url)
    (call,) = twilio.calls
    async with call.answer(bridge) as line:
        await line.until_heard(0.1)
        await line.press("73912")
        await line.ended()
    await asyncio.gather(*(call.report(bridge, "completed") for _ in range(3)))
    await eventually(lambda: hook.results)
    await call.report(bridge, "completed")
    await asyncio.sleep(0.2)
    (result,) = hook.results
    assert (result["status"], result["values"]) == ("completed", {"choice": "2"})
    assert [event["key"] for event in result["timeline"] if "key" in event] == ["2"]
    assert kova.texts == ["Pay twelve dollars."]


async def test_a_result_is_retried_across_a_restart(start_another, twilio, hook, monkeypatch):
    monkeypatch.setattr(results, "FIRST_WAIT_S", 0.1)
    hook.failures = math.inf
    async with start_another() as bridge:
        await place(bridge, say="Hello.", result_url=hook.url)
        await twilio.calls[0].report(bridge, "busy")
        await eventually(lambda: hook.tries >= 2)
    hook.failures = 0
    async with start_another(), start_another():
        await eventually(lambda: hook.results)
    assert [result["status"] for result in hook.results] == ["busy"]


async def test_reports_out_of_order_never_move_a_call_back(bridge, twilio):
    await place(bridge, say="Hello.")
    (call,) = twilio.calls
    seen = []
    for status in ("ringing", "initiated", "no-answer", "ringing", "completed"):
        assert await call.report(bridge, status) == 204
        seen.append((await bridge.record(call.sid))["status"])
    assert seen == ["ringing", "ringing", "no-answer", "no-answer", "no-answer"]
    assert await call.report(bridge, "failed", auth_token="wrong") == 403


async def test_twilio_is_asked_when_its_reports_are_lost(bridge, twilio, hook, monkeypatch):
    monkeypatch.setattr(dialler, "CHECK_S", 0.05)
    await place(bridge, say="Hello.", result_url=hook.url)
    twilio.calls[0].status = "no-answer"
    await eventually(lambda: hook.results)
    assert hook.results[0]["status"] == "no-answer"


@pytest.mark.parametrize(
    ("options", "answered_by", "words"),
    [
        ({"voicemail": "Missed."}, "machine_end_beep", ["missed"]),
        ({"voicemail": "Missed."}, "unknown", ["hello"]),
        ({"voicemail": "Missed."}, "fax", []),
        ({"detect_machine": True}, "machine_start", []),
    ],
)
async def test_a_machine_gets_the_voicemail(bridge, twilio, hook, options, answered_by, words):
    await place(bridge, say="Hello.", result_url=hook.url, **options)
    async with twilio.calls[0].answer(bridge, answered_by) as line:
        recording = await line.ended()
    assert tones.hear(recording.audio, "mulaw", 8000, "hello missed") == words
    await eventually(lambda: hook.results)
    assert (hook.results[0]["status"], hook.results[0]["answered_by"]) == ("completed", answered_by)


@pytest.mark.parametrize("gone", [True, False])
async def test_a_broken_call_that_ends_has_a_result(bridge, twilio, hook, monkeypatch, gone):
    monkeypatch.setattr("bridge.limits.RESCUES", 0)
    await place(bridge, flow="pay", variables={"amount": "1"}, result_url=hook.url)
    async with twilio.calls[0].answer(bridge) as line:
        await line.until_heard(0.1)
        if gone:
            await twilio.calls[0].report(bridge, "completed")
        await line.handset.socket.close()
        await line.ended()
    await eventually(lambda: hook.results and not bridge.services.switchboard.live)
    status = "completed" if gone else "failed"
    assert hook.results[0]["status"] == (await bridge.record(line.sid))["status"] == status


async def test_retries_on_any_instance_ring_once(start_another, twilio):
    twilio.answer_s = 0.2
    async with start_another() as one, start_another() as other:
        answers = await asyncio.gather(*(place(b, "k", say="Hi.") for b in [one, other] * 4))
        answers.append(await place(other, "k", say="Hi."))
        status, refusal = await place(one, "k", say="Bye.")
    (call,) = twilio.calls
    assert sorted(status for status, _ in answers) == [200] * 8 + [201]
    assert {record["sid"] for _, record in answers} == {call.sid}
    assert status == 422
    assert "another body" in refusal["detail"][0]["msg"]


async def test_a_lost_answer_is_never_dialled_again(bridge, twilio):
    twilio.loses_answer = True
    assert [(await place(bridge, "k", say="Hi."))[0] for _ in range(2)] == [504, 504]
    await twilio.calls[0].report(bridge, "ringing")
    status, record = await place(bridge, "k", say="Hi.")
    assert (status, record["status"], len(twilio.calls)) == (200, "ringing", 1)


@pytest.mark.parametrize(
    ("refusal", "status", "retried"),
    [
        ((400, 21211), 422, 201),
        ((429, 20429), 429, 201),
        ((401, 20003), 502, 201),
        ((503, 0), 504, 504),
    ],
)
async def test_only_a_clear_refusal_frees_the_key(bridge, twilio, refusal, status, retried):
    twilio.refusal = refusal
    answer = await place(bridge, "k", say="Hi.")
    assert answer[0] == status
    assert "5550111" not in answer[1]["error"]
    twilio.refusal = None
    assert (await place(bridge, "k", say="Hi."))[0] == retried


async def test_a_twilio_that_is_down_has_dialled_nothing(bridge, twilio):
    await twilio.stop()
    assert (await place(bridge, "k", say="Hi."))[0] == 502
    await twilio.start()
    assert (await place(bridge, "k", say="Hi."))[0] == 201


async def test_bad_requests_ring_no_one(bridge, twilio):
    for body, cause in [
        ({}, "exactly one"),
        ({"say": " "}, "say"),
        ({"say": "Hi.", "to": "5550111"}, "to"),
        ({"say": "Hi.", "voice": "nobody"}, "unknown_voice"),
        ({"say": "Hi.", "result_url": "ftp://x"}, "result_url"),
        ({"say": "Hi.", "voicemail": "a" * 50_001}, "over the limit"),
        ({"flow": "pay"}, "amount"),
        ({"flow": "pay", "variables": {"amount": [1]}}, "Expected text"),
        ({"app": "nothing"}, "Unknown app"),
    ]:
        status, answer = await place(bridge, "k", **body)
        assert status == 422
        assert cause in str(answer)
    async with bridge.http.post("/v1/calls", json=NUMBERS, headers=AS_CLIENT) as response:
        assert response.status == 401
    assert not twilio.calls


async def test_missing_settings_are_named(start):
    async with start(bridge_public_url="") as bridge:
        status, answer = await place(bridge, say="Hi.")
    assert status == 501
    assert "BRIDGE_PUBLIC_URL" in answer["error"]
